# A model has `layers`, or a number of `gaussians`. `parameters` are the sizes that a config may change.
# Batch normalisation and a ReLU follow every convolution and dense layer but the last.
#   conv: filters, or `input` for as many as the window has channels. `kernel` is 3 and `stride` 1 unless given.
#   dense: units, as a share of the window's size, rounded down.
#   resize: `nearest` or `linear`, to the length that entered the layer with the index `like`.
AD_1k:
  description: Smallest convolutional autoencoder
  layers:
    - {conv: 16, stride: 2}
    - {conv: 8, stride: 2}
    - {conv: 4, stride: 2}
    - {resize: nearest, like: 0}
    - {conv: 8}
    - {conv: 16}
    - {conv: input}
AD_4k:
  description: Convolutional autoencoder with a coarse reconstruction
  layers:
    - {conv: 8, stride: 2}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {resize: nearest, like: 2}
    - {conv: 16}
    - {conv: 8}
    - {conv: input}
    - {resize: nearest, like: 0}
AD_16k:
  description: Convolutional autoencoder that decodes at full length
  layers:
    - {conv: 8, stride: 2}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {conv: 64, stride: 2}
    - {resize: nearest, like: 0}
    - {conv: 32}
    - {conv: 16}
    - {conv: 8}
    - {conv: input}
AD_17k:
  description: Convolutional autoencoder that doubles its length at each decoder layer
  layers:
    - {conv: 8, stride: 2}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {conv: 64, stride: 2}
    - {resize: linear, like: 3}
    - {conv: 32}
    - {resize: linear, like: 2}
    - {conv: 16}
    - {resize: linear, like: 1}
    - {conv: 8}
    - {resize: linear, like: 0}
    - {conv: input}
AD_Linear:
  description: Dense autoencoder
  layers:
    - {dense: 0.25}
    - {dense: 0.125}
    - {dense: 0.0625}
    - {dense: 0.125}
    - {dense: 0.25}
    - {dense: 1}
Mahalanobis:
  description: Distance from one Gaussian, fitted to the mean of a window's frames
  gaussians: 1
GMM:
  description: Distance from the nearest of several Gaussians, for a machine with several states
  parameters: {components: 4}
  gaussians: components
