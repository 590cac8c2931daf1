"""CGFormer: Quan et al., a ViT that labels its class token and every patch token."""
