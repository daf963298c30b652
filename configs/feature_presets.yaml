# TI ModelZoo's float feature presets, and ours. `chains` holds what the presets share.
chains:
  bin: &bin
    feat_ext_transform: [FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, BINNING, LOG_DB, CONCAT]
    normalize_bin: true
    num_frame_concat: 8
  fft: &fft
    feat_ext_transform: [FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, LOG_DB, CONCAT]
    normalize_bin: true
  raw: &raw
    feat_ext_transform: [RAW_FE, CONCAT]
    normalize_bin: true
  arc: &arc
    feat_ext_transform: [WINDOWING, FFT_FE, NORMALIZE, FFT_POS_HALF, ABS, BINNING, LOG_DB, CONCAT]
    log_mul: 10
    log_base: e
    log_threshold: 1.0e-12
  audio: &audio
    sampling_rate: 16000
    scale: 32768
    log_mul: 10
    log_threshold: 1.0e-10
  clip: &clip  # half a second, in frames of 25 ms every 10 ms
    {<<: *audio, frame_size: 400, hop_size: 160, num_frame_concat: 48, frame_skip: 50}

presets:
  Vibration: &vibration
    feat_ext_transform: [FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, BINNING, LOG_DB, MOMENTS]
    frame_size: 256
    feature_size_per_frame: 16
    min_bin: 0
  Envelope:
    <<: *vibration
    feat_ext_transform: [ENVELOPE, FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, BINNING, LOG_DB, MOMENTS]
    frame_size: 2048
    feature_size_per_frame: 128
    analysis_bandwidth: 4
  MFCC:
    <<: *clip
    feat_ext_transform: [MEL, LOG_DB, DCT, PEAK_NORMALIZE, STATISTICS]
    mel_filters: 40
    feature_size_per_frame: 30
  MFE:
    {<<: *clip, feat_ext_transform: [MEL, LOG_DB, PEAK_NORMALIZE, STATISTICS], mel_filters: 30}
  LogMel_64x126: &spectrogram
    <<: *audio
    feat_ext_transform: [MEL, LOG_DB, CONCAT]
    frame_size: 1024
    hop_size: 256
    mel_filters: 64
    mel_fmin: 20
    num_frame_concat: 126
    frame_skip: 63
  PCEN_64x126:
    {<<: *spectrogram, feat_ext_transform: [MEL, PCEN, CONCAT]}
  Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1:
    {<<: *bin, frame_size: 256, feature_size_per_frame: 16, variables: 3}
  Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_1D:
    {<<: *bin, frame_size: 256, feature_size_per_frame: 16, variables: 3, stacking: 1D}
  Input256_FFT_128Feature_1Frame_3InputChannel_removeDC_2D1:
    {<<: *fft, frame_size: 256, feature_size_per_frame: 128, variables: 3}
  Input128_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1: &raw3
    {<<: *raw, frame_size: 128, feature_size_per_frame: 128, variables: 3}
  MotorFault_128Input_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1:  # TI's keeps the mean, despite its name
    {<<: *raw3, dc_remove: false}
  Generic_1024Input_FFTBIN_64Feature_8Frame:
    {<<: *bin, frame_size: 1024, feature_size_per_frame: 64}
  Generic_512Input_FFTBIN_32Feature_8Frame:
    {<<: *bin, frame_size: 512, feature_size_per_frame: 32}
  Generic_256Input_FFTBIN_16Feature_8Frame:
    {<<: *bin, frame_size: 256, feature_size_per_frame: 16}
  Generic_32Input_FFTBIN_4Feature_8Frame:
    {<<: *bin, frame_size: 32, feature_size_per_frame: 4}
  Generic_1024Input_FFT_512Feature_1Frame:
    {<<: *fft, frame_size: 1024, feature_size_per_frame: 512}
  Generic_512Input_FFT_256Feature_1Frame:
    {<<: *fft, frame_size: 512, feature_size_per_frame: 256}
  Generic_256Input_FFT_128Feature_1Frame:
    {<<: *fft, frame_size: 256, feature_size_per_frame: 128}
  Generic_512Input_RAW_512Feature_1Frame:
    {<<: *raw, frame_size: 512, feature_size_per_frame: 512}
  Generic_256Input_RAW_256Feature_1Frame:
    {<<: *raw, frame_size: 256, feature_size_per_frame: 256}
  Generic_128Input_RAW_128Feature_1Frame:
    {<<: *raw, frame_size: 128, feature_size_per_frame: 128}
  FFT1024Input_256Feature_1Frame_Full_Bandwidth: &full256
    {<<: *arc, frame_size: 1024, feature_size_per_frame: 256}
  FFT1024Input_256Feature_1Frame_Half_Bandwidth: &half256
    {<<: *arc, frame_size: 1024, feature_size_per_frame: 256, analysis_bandwidth: 2, min_bin: 122}
  FFT1024Input_64Feature_4Frame_Half_Bandwidth: &half64
    {<<: *arc, frame_size: 1024, feature_size_per_frame: 64, num_frame_concat: 4, analysis_bandwidth: 2}
  FFT1024Input_32Feature_8Frame_Quarter_Bandwidth: &quarter32
    {<<: *arc, frame_size: 1024, feature_size_per_frame: 32, num_frame_concat: 8, analysis_bandwidth: 4}
  ArcFault_1024Input_256Feature_1Frame_Full_Bandwidth: *full256
  ArcFault_1024Input_256Feature_1Frame_Half_Bandwidth: *half256
  ArcFault_1024Input_64Feature_4Frame_Half_Bandwidth: *half64
  ArcFault_1024Input_32Feature_8Frame_Quarter_Bandwidth: *quarter32
  Generic_8Input_ABS_8Feature_1Frame:
    {feat_ext_transform: [ABS, LOG_DB, CONCAT], frame_size: 8, feature_size_per_frame: 8, variables: 11,
     normalize_bin: true}
  Custom_Default: {normalize_bin: true}
  Custom_MotorFault: {normalize_bin: true, variables: 3}
  Custom_ArcFault: *arc
