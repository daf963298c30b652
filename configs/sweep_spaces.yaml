# Without a `space`, a sweep joins the features for its kind of data to the models for its task.
five_architectures:  # the engine study's grid, at about its sizes
  front_end:
    - {features.feature_extraction_name: MFCC, features.mel_filters: 40}
    - {features.feature_extraction_name: MFE, features.mel_filters: 30}
  model:
    - {training.model_name: [MLP, FAN]}
    - {training.model_name: CNN, training.training_epochs: 12}
    - {training.model_name: KAN, training.training_epochs: 20}
    - {training.model_name: RBFN, training.learning_rate: 0.01, training.weight_decay: 0.001}

sound_features:
  front_end:
    - {features.feature_extraction_name: [MFE, MFCC]}
    - features.feature_extraction_name: MFE  # finer in pitch, and with a quarter of the frames
      features.frame_size: 1024
      features.hop_size: 640
      features.mel_filters: 64
      features.num_frame_concat: 12
      features.frame_skip: 12

vibration_features:
  front_end:
    - features.feature_extraction_name: Vibration
      frame:
        - {features.frame_size: 32, features.feature_size_per_frame: 8}
        - {features.frame_size: [128, 512], features.feature_size_per_frame: [16, 32]}
    - {features.feature_extraction_name: Envelope}

classifiers:
  model:
    - {training.model_name: MLP, training.model_parameters.units: [8, 24, 64]}
    - {training.model_name: FAN, training.model_parameters.units: 32, training.model_parameters.second_units: 16}
    - {training.model_name: CNN, training.model_parameters.filters: 8, training.model_parameters.second_filters: 16}
  training.optimizer: adamw
  training.learning_rate: [0.003, 0.01]
  training.training_epochs: 30

detectors:
  model:
    - {training.model_name: Mahalanobis}
    - {training.model_name: GMM, training.model_parameters.components: [2, 4, 8]}
    - {training.model_name: [AD_Linear, AD_4k], training.optimizer: adam, training.training_epochs: 30}
