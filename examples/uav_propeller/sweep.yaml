# Searches for a classifier of broken propellers that takes a Blue Pill under half the cycles of config.yaml.
common:
  task_type: generic_timeseries_classification
  target_device: stm32f103c

dataset:
  dataset_name: uav_propeller
  input_data_path: https://github.com/tiiuae/UAV-Propeller-Anomaly-Audio-Dataset/archive/0d87dcdf87d2dd578de502f3f121f81822203a85.tar.gz
  path_pattern: Dataset/{label}/**/*.wav  # a file is a flight
  split_factor: [0.7, 0.15, 0.15]

data_processing_feature_extraction:
  feature_extraction_name: MFE

training:
  training_epochs: 40
  optimizer: adamw
  learning_rate: 0.003
  weight_decay: 0.05

sweep:
  limits: {cycles_per_second: 2090000}
  space:
    front_end:  # each has windows of 2 s, one every second
      - features.sampling_rate: 16000
        frames:
          - {features.frame_size: 1024, features.hop_size: 1143, features.num_frame_concat: 28, features.frame_skip: 14}
          - {features.frame_size: 512, features.hop_size: 593, features.num_frame_concat: 53, features.frame_skip: 27}
      - features.sampling_rate: 8000
        frames:
          - {features.frame_size: 512, features.hop_size: 334, features.num_frame_concat: 47, features.frame_skip: 24}
    features.mel_filters: [40, 64]
    model:
      - {training.model_name: MLP, training.model_parameters.units: [24, 56]}
      - {training.model_name: FAN}
