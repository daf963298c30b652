# Hears a small drone among other sounds, many of which have rotors or engines too.
common:
  task_type: generic_timeseries_classification
  target_device: [nucleo-f401re, pico]

dataset:
  dataset_name: drone_detection
  input_data_path: https://github.com/saraalemadi/DroneAudioDataset/archive/1f1ffb214c63215c95176dcb70dda246f8ad96c1.tar.gz
  path_pattern:  # clips of one recording start alike, and are held out together
    - Multiclass_Drone_Audio/{label}/{group}-bebop_*.wav
    - Multiclass_Drone_Audio/{label}/{group}-membo_*.wav
    - Multiclass_Drone_Audio/{label}/?-{group}-?-*.wav
    - Multiclass_Drone_Audio/{label}/{group}_*.wav
  labels: {bebop_1: drone, membo_1: drone, unknown: other}
  split_factor: [0.6, 0.2, 0.2]
  extra_sets:  # hard negatives of kinds that training never hears, by ESC-50's class numbers
    helicopter: Multiclass_Drone_Audio/unknown/?-*-?-40?.wav
    chainsaw: Multiclass_Drone_Audio/unknown/?-*-?-41?.wav

data_processing_feature_extraction:
  feature_extraction_name: MFE
  frame_skip: 25

training:
  model_name: MLP
  model_parameters: {units: 32}
  training_epochs: 40
  optimizer: adamw
  learning_rate: 0.003

deployment:
  healthy_classes: other
