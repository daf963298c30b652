# Names a bearing's fault and its size from vibration, at a motor load that training has not met.
common:
  task_type: generic_timeseries_classification
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: bearing_cwru
  input_data_path: https://github.com/XiongMeijing/CWRU-1/archive/06ee2dbb5a323ace727a1d6ba97421869c8540b5.tar.gz
  path_pattern: ["12k_DE/{label}@6_{group}.mat", "12k_DE/{label}_{group}.mat"]  # the group is the load, in hp
  test_groups: [3]

data_processing_feature_extraction:
  feature_extraction_name: Vibration
  variables: ["*DE_time"]  # the drive end; each file puts its own number in front
  sampling_rate: 12000
  frame_size: 1024
  feature_size_per_frame: 64

training:
  model_name: MLP
  model_parameters: {units: 32}
  training_epochs: 20
  optimizer: adamw
  learning_rate: 0.003
