"""What differs between anomaly detection and classification, once a model is trained."""
