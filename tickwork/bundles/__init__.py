"""The files of a bundle, between folders, archives and the store. It needs no Django."""
