"""Why a recording got its decision: a heat map over its spectrogram."""
