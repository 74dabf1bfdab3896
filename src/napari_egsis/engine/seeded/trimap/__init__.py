"""Find the outline in a trimap's unknown band."""
