title: Arduino Portenta H7
core: cortex-m7
project: arduino
clock_hz: 480_000_000
flash_bytes: 786432
ram_bytes: 523624
platformio:
  platform: ststm32@19.6.0
  board: portenta_h7_m7
  framework: arduino
  build_unflags: -mfloat-abi=soft  # the platform switches the FPU off
