"""From one declaration of a C function to its export, its Python form, its header line and its reference."""
