# Tells a healthy UAV from one with broken propellers, and from one that sounds wrong in a way it has not heard.
common:
  task_type: diagnosis
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: uav_propeller
  input_data_path: https://github.com/tiiuae/UAV-Propeller-Anomaly-Audio-Dataset/archive/0d87dcdf87d2dd578de502f3f121f81822203a85.tar.gz
  path_pattern: Dataset/{label}/**/*.wav  # a file is a flight
  split_factor: [0.7, 0.15, 0.15]

data_processing_feature_extraction:
  feature_extraction_name: MFE
  frame_size: 1024      # long frames resolve the propellers' harmonics
  hop_size: 500
  mel_filters: 64
  num_frame_concat: 62  # windows of 2 s
  frame_skip: 32        # one every second

training:  # the classifier
  model_name: MLP
  model_parameters: {units: 56}
  training_epochs: 40
  optimizer: adamw
  learning_rate: 0.003
  weight_decay: 0.05

diagnosis:
  detector: Mahalanobis  # learns from the healthy flights alone
