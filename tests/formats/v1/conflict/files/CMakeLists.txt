project(onnx)
<<<<<<< new onnx
set(STANDARD 14)
||||||| old onnx
set(STANDARD 11)
=======
set(STANDARD 20)
>>>>>>> the patch
add_library(onnx)
