# Tells a UAV with broken propellers from a healthy one by its sound, having heard only healthy flights.
common:
  task_type: generic_timeseries_anomalydetection
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: uav_propeller
  input_data_path: https://github.com/tiiuae/UAV-Propeller-Anomaly-Audio-Dataset/archive/0d87dcdf87d2dd578de502f3f121f81822203a85.tar.gz
  path_pattern: Dataset/{label}/**/*.wav  # a file is a flight
  labels: {normal: Normal, 1_broken: Anomaly, 2_broken: Anomaly, 3_4_broken: Anomaly}
  split_factor: [0.6, 0.2, 0.2]
  validation_anomalies: 0.2

data_processing_feature_extraction:
  feature_extraction_name: MFE
  num_frame_concat: 198  # windows of 2 s
  frame_skip: 100        # one every second

training:
  model_name: Mahalanobis
