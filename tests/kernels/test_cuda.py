from tests.kernels.runtime import FLOAT, OPTIMIZER, class_name, cpu_kernels, labels, table

CUDA, ROCM = "onnxruntime/core/providers/cuda", "onnxruntime/core/providers/rocm"
ON_CUDA, ON_ROCM = "kCudaExecutionProvider", "kRocmExecutionProvider"
STARTS = {"Flatten": 13, "Pad": 19}


def definition(op, provider=ON_CUDA):
    return (
        f"ONNX_OPERATOR_KERNEL_EX({op}, kOnnxDomain, {STARTS[op]}, {provider},\n{' ' * 24}{FLOAT}, {op});\n"
    )


def entries(provider):
    return table(*(class_name(op, start, provider=provider) for op, start in STARTS.items()))


FILES = {
    **cpu_kernels(Pad=19),
    f"{OPTIMIZER}/fusion.cc": 'bool a = Is(node, "Pad", {19});\n',
    f"{CUDA}/cuda_execution_provider.cc": entries(ON_CUDA),
    f"{CUDA}/flatten.cc": definition("Flatten"),
    f"{CUDA}/pad.cc": definition("Pad"),
    f"{CUDA}/plugin/pad.cc": definition("Pad"),
}


def test_each_provider_is_done_only_when_it_is_asked_for(runtime):
    checkout = runtime(FILES)

    both = checkout.kernels("1.16.0", "--provider", "cpu,cuda", "--dry-run")
    cuda = checkout.kernels("1.16.0", "--provider", "cuda")
    cpu = checkout.kernels("1.16.0")

    assert cuda["changed"] == [f"{CUDA}/{name}.cc" for name in ("cuda_execution_provider", "flatten", "pad")]
    assert "Pad, kOnnxDomain, 19, 20, kCudaExecutionProvider" in checkout.read(f"{CUDA}/pad.cc")
    assert both["registered"] == cpu["registered"] + cuda["registered"]


def test_the_rocm_table_follows_the_definitions_that_it_borrows(plan):
    rocm_table = f"{ROCM}/rocm_execution_provider.cc"
    files = {**FILES, rocm_table: entries(ON_ROCM), f"{ROCM}/pad.cc": definition("Pad", ON_ROCM)}

    _, edited = plan(files, providers=["cuda"])

    for op, start, end in [("Flatten", 13, 20), ("Flatten", 21, None), ("Pad", 19, None)]:
        assert f"class {class_name(op, start, end, provider=ON_ROCM)};" in edited[rocm_table]
    assert "21, Pad" not in edited[rocm_table]


def test_an_op_that_is_also_open_in_nhwc_is_left_to_a_person(plan):
    nhwc = table(class_name("Pad", 19, provider=ON_CUDA, domain="kMSInternalNHWCDomain"))
    files = {**FILES, f"{CUDA}/cuda_nhwc_kernels.cc": nhwc}

    result, _ = plan(files, providers=["cuda"])

    assert (labels(result["registered"]), labels(result["manual"])) == (["Flatten-21"], ["Pad-21"])
    assert result["manual"][0]["file"] == f"{CUDA}/cuda_nhwc_kernels.cc"
