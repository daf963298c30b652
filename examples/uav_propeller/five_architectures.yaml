# The grid of Flores et al.'s engine study, on the UAV recordings and on the study's boards.
common:
  task_type: generic_timeseries_classification
  target_device: [stm32f103c, pico, pico2, nano33ble, portenta-h7, esp32, esp8266]

dataset:
  dataset_name: uav_propeller
  input_data_path: https://github.com/tiiuae/UAV-Propeller-Anomaly-Audio-Dataset/archive/0d87dcdf87d2dd578de502f3f121f81822203a85.tar.gz
  path_pattern: Dataset/{label}/**/*.wav  # a file is a flight
  split_factor: [0.7, 0.15, 0.15]

data_processing_feature_extraction:
  num_frame_concat: 198  # windows of 2 s
  frame_skip: 100        # one every second

training:
  training_epochs: 40
  optimizer: adamw
  learning_rate: 0.003
  weight_decay: 0.05

sweep:
  space: five_architectures
