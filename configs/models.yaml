# A model is an `autoencoder`, a `classifier`, or a number of `gaussians`. `parameters` are the sizes that a config
# may change. Batch normalisation and a ReLU follow conv, upconv and dense, unless they are `plain`.
# `reference_size` is the parameters and MACs that `modelzoo list models` shows. It may be left out; a test checks it.
#   conv, max_pool: along the features, and after `picture` along frames and features. `kernel` is 3 and `stride` 1
#     unless given. mean: over all positions.
#   dense, linear: units, or with a decimal point a share of the window's size, rounded down.
#   resize (`nearest` or `linear`), upconv (transposed): to the size that entered the layer with the index `like`.
#     `input` filters are as many as entered it.
#   fourier: [cos(Wx), sin(Wx), gelu(Vx + b)]. splines: cubic B-spline edges. radial: Gaussian bases.
AD_1k:
  description: Smallest convolutional autoencoder
  reference_size: [1407, 51456]
  autoencoder:
    - {conv: 16, stride: 2}
    - {conv: 8, stride: 2}
    - {conv: 4, stride: 2}
    - {resize: nearest, like: 0}
    - {conv: 8}
    - {conv: 16}
    - {conv: input, plain: true}
AD_4k:
  description: Convolutional autoencoder with a coarse reconstruction
  reference_size: [4227, 52608]
  autoencoder:
    - {conv: 8, stride: 2}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {resize: nearest, like: 2}
    - {conv: 16}
    - {conv: 8}
    - {conv: input, plain: true}
    - {resize: nearest, like: 0}
AD_16k:
  description: Convolutional autoencoder that decodes at full length
  reference_size: [16803, 566016]
  autoencoder:
    - {conv: 8, stride: 2}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {conv: 64, stride: 2}
    - {resize: nearest, like: 0}
    - {conv: 32}
    - {conv: 16}
    - {conv: 8}
    - {conv: input, plain: true}
AD_17k:
  description: Convolutional autoencoder that doubles its length at each decoder layer
  reference_size: [16803, 135936]
  autoencoder:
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
    - {conv: input, plain: true}
AD_Linear:
  description: Dense autoencoder
  reference_size: [21972, 21312]
  autoencoder:
    - {dense: 0.25}
    - {dense: 0.125}
    - {dense: 0.0625}
    - {dense: 0.125}
    - {dense: 0.25}
    - {linear: 1.0}
AD_2D_51k:
  description: Convolutional autoencoder of spectrograms
  reference_size: [27043, 97280]
  parameters: {latent: 32}
  autoencoder:
    - {picture: true}
    - {conv: 16, stride: 2}
    - {conv: 32, stride: 2}
    - {conv: 64, stride: 2}
    - {conv: latent, kernel: 1, plain: true}
    - {conv: 64, kernel: 1, plain: true}
    - {upconv: 32, like: 3}
    - {upconv: 16, like: 2}
    - {upconv: input, like: 1, plain: true}
Mahalanobis:
  description: Distance from one Gaussian, fitted to the mean of a window's frames
  reference_size: [2352, 2304]
  gaussians: 1
GMM:
  description: Distance from the nearest of several Gaussians, for a machine with several states
  reference_size: [9408, 9216]
  parameters: {components: 4}
  gaussians: components
MLP:
  description: Classifier with one hidden layer
  reference_size: [3188, 3136]
  parameters: {units: 16}
  classifier: [{dense: units}, {linear: classes}]
FAN:
  description: Fourier analysis network; each periodic part has 1 / periodic_divisor of a layer
  reference_size: [11352, 11296]
  parameters: {units: 64, second_units: 40, periodic_divisor: 4}
  classifier:
    - {fourier: units, periodic_divisor: periodic_divisor}
    - {fourier: second_units, periodic_divisor: periodic_divisor}
    - {linear: classes}
KAN:
  description: Kolmogorov-Arnold network
  reference_size: [30009, 29988]
  parameters: {units: 17, grid: 5}
  classifier: [{splines: units, grid: grid}, {splines: classes, grid: grid}]
RBFN:
  description: Radial basis function network
  reference_size: [42359, 47300]
  parameters: {units: 215}
  classifier: [{radial: units}, {linear: classes}]
CNN:
  description: 1-D convolutional classifier
  reference_size: [9613, 66108]
  parameters: {filters: 16, second_filters: 32, units: 15}
  classifier: [{conv: filters}, {max_pool: 2}, {conv: second_filters}, {max_pool: 2}, {dense: units}, {linear: classes}]
CNN_2D:
  description: Convolutional classifier of spectrograms
  reference_size: [3204, 11264]
  parameters: {filters: 8, second_filters: 16, third_filters: 32}
  classifier:
    - {picture: true}
    - {conv: filters, stride: 2}
    - {conv: second_filters, stride: 2}
    - {conv: third_filters, stride: 2}
    - {mean: true}
    - {linear: classes}
CNN_106k:
  description: Large convolutional classifier of spectrograms
  reference_size: [44996, 183552]
  classifier:
    - {picture: true}
    - {conv: 16}
    - {max_pool: 2}
    - {conv: 32}
    - {max_pool: 2}
    - {conv: 64}
    - {max_pool: 2}
    - {conv: 128}
    - {max_pool: 2}
    - {mean: true}
    - {linear: 64}
    - {relu: true}
    - {linear: classes}
FactoredCNN:
  description: Spectrogram classifier of <machine>_<health>, with a head for each part in training
  reference_size: [94596, 547328]
  factored: true
  parameters: {filters: 32, second_filters: 64, last_filters: 128}
  classifier:
    - {picture: true}
    - {conv: filters}
    - {max_pool: 2}
    - {conv: second_filters}
    - {max_pool: 2}
    - {conv: last_filters}
    - {max_pool: 2}
    - {conv: last_filters}
    - {mean: true}
    - {linear: classes}
CLS_1k_NPU:
  description: TI's smallest classifier
  reference_size: [994, 40512]
  classifier:
    - {normalise: true}
    - {conv: 8, kernel: 5}
    - {conv: 8, kernel: 5}
    - {max_pool: 3, stride: 2}
    - {conv: 16}
    - {mean: true}
    - {linear: classes}
CLS_4k_NPU:
  description: TI's classifier with strided convolutions
  reference_size: [3842, 25472]
  classifier:
    - {normalise: true}
    - {conv: 8, kernel: 5, stride: 2}
    - {conv: 8}
    - {max_pool: 3, stride: 2}
    - {conv: 16, kernel: 5, stride: 2}
    - {conv: 32, kernel: 5, stride: 2}
    - {mean: true}
    - {linear: classes}
Custom:
  description: Your own torch classifier, from training.model_file
  classifier: [{module: classes}]
