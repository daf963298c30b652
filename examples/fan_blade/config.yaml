# Fan-blade anomaly detection on SIMULATED vibration. It needs no network.
# For your own recordings, change input_data_path and sampling_rate.
common:
  task_type: generic_timeseries_anomalydetection
  target_device: [F28P55, nucleo-f401re, pico]

dataset:
  input_data_path: simulated:fan_blade  # or a folder, an archive or a URL with classes/Normal and classes/Anomaly
  split_type: amongst_files
  split_factor: [0.6, 0.1, 0.3]         # of the healthy files; every anomaly goes to the test split

data_processing_feature_extraction:
  feature_extraction_name: Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1
  num_frame_concat: 4
  min_bin: 0  # the preset's 1 drops the lowest line as well as DC
  sampling_rate: 4000

training:
  model_name: AD_17k
  training_epochs: 50
  optimizer: adam
  learning_rate: 0.003
  quantization: 1

testing:
  false_alarm_rate: 0.01  # per validation window; or fix the threshold with threshold_k
