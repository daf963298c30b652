# Hears a damaged propeller on a brushless motor that training has not met.
common:
  task_type: generic_timeseries_classification
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: bldc_motor
  input_data_path: https://github.com/MUTHUSINGAM/HearAI-EVehicle/archive/09f9d2a494b596e688209a43c3d1054a0b063f07.tar.gz
  path_pattern: dataset/{label}/{group}/*.wav  # the group is the motor
  test_groups: [M2]
  extra_sets:  # only one motor has a bearing fault, so no test could tell the fault from the motor
    bearing: dataset/Bearing/*/*.wav

data_processing_feature_extraction:
  feature_extraction_name: MFE
  frame_skip: 25

training:
  model_name: MLP
  model_parameters: {units: 32}
  training_epochs: 30
  optimizer: adamw
  learning_rate: 0.003
