"""Read Nikon ND2, Leica LIF and Zeiss CZI, whose libraries are the 'microscopes' extra."""
