module toksieve/example

go 1.19
