"""GPT-SoVITS: voice cloning from a short recording, on the model code of `gsv-tts-lite`."""
