# A Gaussian mixture on Shawn Hymel's recordings of a ceiling fan, healthy and with a coin on one blade.
common:
  task_type: generic_timeseries_anomalydetection
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: ceiling_fan
  input_data_path: https://github.com/ShawnHymel/tinyml-example-anomaly-detection/archive/453006106a3c4708d8319a075997b1022aae4ec9.tar.gz
  path_pattern: ceiling-fan/fan_0_{speed}_{label}_weight/*.csv  # each speed is split on its own
  labels: {0: Normal, 1: Anomaly}
  split_factor: [0.6, 0.1, 0.3]
  split_order: name          # the files are consecutive seconds, so the later ones are held out
  validation_anomalies: 0.2  # the settings below were chosen on these
  extra_sets:                # healthy, kept out of the split, and reported on their own
    switched off: fan_0_off_0_weight/*.csv
    moving: fan_0_low_0_weight-moving/*.csv
    another occasion: fan_0_low-deploy/*.csv

data_processing_feature_extraction:
  variables: 3
  sampling_rate: 200
  data_proc_transforms: [SimpleWindow]
  # Without DC_REMOVE, the sensor's offset would tell the recordings apart, and not the fault.
  feat_ext_transform: [FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, BINNING, LOG_DB, CONCAT]
  frame_size: 128
  stride_size: 0.1875  # four frames span a file's 200 rows
  num_frame_concat: 4
  feature_size_per_frame: 32
  min_bin: 0

training:
  model_name: GMM
  model_parameters: {components: 3}  # one for each speed

deployment:
  commissioning_windows: 60  # a file gives one window
