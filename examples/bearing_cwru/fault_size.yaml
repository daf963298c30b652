# Names the kind of a bearing's fault, in a bearing that training has not met: each fault size is another bearing.
common:
  task_type: generic_timeseries_classification
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: bearing_cwru
  input_data_path: https://github.com/XiongMeijing/CWRU-1/archive/06ee2dbb5a323ace727a1d6ba97421869c8540b5.tar.gz
  path_pattern: ["12k_DE/{label}0{group}@6_?.mat", "12k_DE/{label}0{group}_?.mat"]  # the group is the size, in mils
  test_groups: [21]

data_processing_feature_extraction:
  # A fault strikes at a rate that the bearing's geometry sets, from 100 to 170 Hz here, whatever its size.
  feature_extraction_name: Envelope
  variables: ["*DE_time"]
  sampling_rate: 12000
  envelope_band: [2000, 5000]
  frame_size: 4096
  hop_size: 1024
  analysis_bandwidth: 16  # up to 375 Hz
  feature_size_per_frame: 64

training:
  model_name: MLP
  model_parameters: {units: 32}
  training_epochs: 20
  optimizer: adamw
  learning_rate: 0.003
