"""The migration of kernel follow-ups, which earlier releases stored with no id.

Their playbooks and the ticks in their issues name a follow-up by its title.
"""

ID_BY_TITLE = {
    "Regenerate docs/OperatorKernels.md from a build, with tools/python/gen_opkernel_doc.py.": (
        "operator-kernels-doc"
    ),
    "The rows in docs/OperatorKernels.md are written by `integrate generate`.": "operator-kernels-doc",
    "Regenerate the byte array in onnxruntime/core/framework/kernel_type_str_resolver_utils.cc "
    "with the test DISABLED_PrintExpectedLayoutTransformationRequiredOpsResolverByteArray. "
    "Until then VerifyLayoutTransformationRequiredOpsResolver fails.": "resolver-bytes",
    "The byte array in kernel_type_str_resolver_utils.cc is written by `integrate generate`.": (
        "resolver-bytes"
    ),
    "Add the new kernels to onnxruntime/test/testdata/kernel_def_hashes/onnx.cpu.json "
    "with the test DISABLED_PrintCpuKernelDefHashes. "
    "Until then the strict ExpectedCpuKernelDefHashes fails.": "kernel-hashes",
    "Add the hashes of the versions that the transpose optimizer gained to "
    "onnxruntime/core/framework/kernel_def_hash_helpers.cc, "
    "and the versions to the test TestNewOpsVersionSupportDuringLayoutTransform.": "transpose-hashes",
}
