# Names an engine's condition from half a second of its sound.
common:
  task_type: generic_timeseries_classification
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: engine_acoustic
  input_data_path: recordings
  path_pattern: "{label}/*"
  split_factor: [0.7, 0.1, 0.2]

data_processing_feature_extraction:
  feature_extraction_name: MFCC

training:
  model_name: FAN
  training_epochs: 100
  batch_size: 32
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 1.0e-5
