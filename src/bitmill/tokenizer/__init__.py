"""The tokenizer engine: formats -> Spec -> compiler -> Image -> kernels."""
