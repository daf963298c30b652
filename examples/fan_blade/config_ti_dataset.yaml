# The settings of TI's fan-blade anomaly example, on TI's recordings.
# Without a network, add: --set dataset.input_data_path=fan_blade_ad_dataset.zip
common:
  task_type: generic_timeseries_anomalydetection
  target_device: F28P55

dataset:
  dataset_name: fan_blade_fault_ad
  input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/fan_blade_ad_dataset.zip
  split_type: within_files  # amongst_files is the harder and more honest test
  split_factor: [0.6, 0.1, 0.3]

data_processing_feature_extraction:
  data_proc_transforms: []
  feature_extraction_name: Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1
  variables: 3
  num_frame_concat: 4
  stride_size: 0.5  # has no effect without SimpleWindow

training:
  model_name: AD_17k
  model_config: ''
  batch_size: 64
  training_epochs: 200
  num_gpus: 0
  learning_rate: 0.001
  quantization: 1
  output_int: false

testing: {}

compilation:
  compile_preset_name: forced_soft_npu_preset
