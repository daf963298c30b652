# Names a machine and its health from two seconds of sound, on sections that training never heard.
common:
  task_type: generic_timeseries_classification
  target_device: portenta-h7

dataset:
  dataset_name: machine_sound
  input_data_path: recordings
  path_pattern: "{label}/{group}/*"
  split_factor: [0.6, 0.2, 0.2]

data_processing_feature_extraction:
  feature_extraction_name: PCEN_64x126

training:
  model_name: FactoredCNN
  training_epochs: 25
  batch_size: 32
  optimizer: adamw
  learning_rate: 0.001
  mixstyle_probability: 0.5
