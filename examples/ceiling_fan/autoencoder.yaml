# AD_17k on Shawn Hymel's recordings of a ceiling fan, healthy and with a coin on one blade.
common:
  task_type: generic_timeseries_anomalydetection
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: ceiling_fan
  input_data_path: https://github.com/ShawnHymel/tinyml-example-anomaly-detection/archive/453006106a3c4708d8319a075997b1022aae4ec9.tar.gz
  path_pattern: ceiling-fan/fan_0_{speed}_{label}_weight/*.csv  # each speed is split on its own
  labels: {0: Normal, 1: Anomaly}
  split_factor: [0.6, 0.1, 0.3]
  split_order: name  # the files are consecutive seconds, so the later ones are held out
  extra_sets:        # healthy, kept out of the split, and reported on their own
    switched off: fan_0_off_0_weight/*.csv
    moving: fan_0_low_0_weight-moving/*.csv
    another occasion: fan_0_low-deploy/*.csv

data_processing_feature_extraction:
  feature_extraction_name: Input256_FFT_128Feature_1Frame_3InputChannel_removeDC_2D1
  data_proc_transforms: [SimpleWindow]
  frame_size: 128  # a file has 200 rows
  feature_size_per_frame: 64
  stride_size: 0.1875
  min_bin: 0
  sampling_rate: 200

training:
  model_name: AD_17k
  training_epochs: 40
  optimizer: adam
  learning_rate: 0.003
  quantization: 1
