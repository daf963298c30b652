"""TI ModelZoo's keys that we do not implement."""

from typing import Any

from modelzoo.config.names import FEATURES

# Ignoring these leaves the features as TI computes them.
IGNORED = {
    "common": "download_path generic_model project_path project_run_path target_machine task_category verbose_mode",
    "dataset": """annotation_dir annotation_format annotation_path_splits annotation_prefix data_dir data_path_splits
        dataset_download dataset_path dataset_reload extract_path input_annotation_path max_num_files split_names""",
    FEATURES: """chunk_size dont_train_just_feat_ext feat_ext_store_dir fft_size forecast_horizon gof_test
        q15_scale_factor store_feat_ext_data target_variables window_count""",
    "training": """auto_quantization autoquant_tolerance_anomaly autoquant_tolerance_classification
        autoquant_tolerance_forecasting autoquant_tolerance_regression compile_model dataset_path distributed dual_op
        export_samples_per_class file_level_classification_log_path lambda_reg load_saved_model log_file_path
        log_summary_regex model_config model_spec model_training_id nas_enabled nas_epochs
        nas_fanout_concat nas_init_channel_multiplier nas_init_channels nas_layers nas_model_size nas_nodes_per_layer
        nas_optimization_mode native_amp num_last_epochs ondevice_training output_int partial_quantization
        pretrained_checkpoint_path project_path properties quantization_activation_bitwidth
        quantization_weight_bitwidth run_quant_train_only target_devices train_output_path
        trainable_layers_from_last training_backend training_device training_master_port training_path
        training_path_quantization dataset_loader""",
    "testing": "device_inference model_path test_data",
    "compilation": "compile_output_path compile_preset_name keep_libc_files model_path properties",
}

# Any other value of these would change the features.
NEUTRAL_VALUES: dict[str, dict[str, Any]] = {
    FEATURES: {"offset": 0, "gain_variations": {}, "resampling_factor": 1, "nn_for_feature_extraction": False},
    "training": {"augment_config": ""},
}


def ignored_keys(section: str) -> list[str]:
    return [*IGNORED.get(section, "").split(), *NEUTRAL_VALUES.get(section, {})]
