"""Rewrites PaddleOCR's recognizer into a faster network.

Screen text is sharp enough to be recognized at two thirds of the default input height, and with 8-bit arithmetic in
the large layers. Each of the two changes reduces the run time by about a third.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

INPUT_HEIGHT = 32
MIN_WEIGHT_COUNT = 70_000  # in a smaller layer, quantizing the input costs as much time as the integer product saves
MAX_QUANTIZED_VALUE = 63  # 7 bits, because sums of 8-bit products saturate on processors without VNNI
OPERATOR_DOMAIN = "com.microsoft"


def quantize_recognizer(network_path: Path) -> bytes:
    """Return the rewritten network as a serialized ONNX model."""
    model = onnx.load(network_path)
    graph = model.graph
    graph.input[0].type.tensor_type.shape.dim[2].dim_value = INPUT_HEIGHT
    del graph.value_info[:]
    nodes = []
    for node in graph.node:
        if node.op_type == "AveragePool":  # reduces the remaining feature rows, one per 16 input rows, to a single row
            for attribute in node.attribute:
                if attribute.name in ("kernel_shape", "strides"):
                    attribute.ints[0] = INPUT_HEIGHT // 16
        nodes += _quantize_node(node, graph) or [node]
    del graph.node[:]
    graph.node.extend(nodes)
    input_names = {name for node in nodes for name in node.input}
    for unused_tensor in [tensor for tensor in graph.initializer if tensor.name not in input_names]:
        graph.initializer.remove(unused_tensor)
    model.opset_import.append(helper.make_opsetid(OPERATOR_DOMAIN, 1))
    return bytes(model.SerializeToString())


def _quantize_node(node: NodeProto, graph: onnx.GraphProto) -> list[NodeProto] | None:
    """Return the nodes that replace a large matrix product or 1x1 convolution, or None for any other `node`."""
    if node.op_type not in ("Conv", "MatMul"):
        return None
    weight_tensor = next((tensor for tensor in graph.initializer if tensor.name == node.input[1]), None)
    if weight_tensor is None or np.prod(weight_tensor.dims) < MIN_WEIGHT_COUNT:
        return None
    matrix = numpy_helper.to_array(weight_tensor)
    if node.op_type == "Conv":
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if matrix.shape[2:] != (1, 1) or attributes.get("group", 1) > 1 or max(attributes.get("strides", [1])) > 1:
            return None
        matrix = matrix[:, :, 0, 0].T
    input_name, output_name = node.input[0], node.output[0]
    scales = np.abs(matrix).max(0) / MAX_QUANTIZED_VALUE + np.float32(1e-12)
    operands = [f"{output_name}.weights", f"{output_name}.scales"]
    graph.initializer.append(numpy_helper.from_array(np.round(matrix / scales).astype(np.int8), operands[0]))
    graph.initializer.append(numpy_helper.from_array(scales, operands[1]))
    if node.op_type == "MatMul":
        return [
            helper.make_node("DynamicQuantizeMatMul", [input_name, *operands], [output_name], domain=OPERATOR_DOMAIN)
        ]
    nhwc_input, nhwc_output, bias = f"{output_name}.nhwc_input", f"{output_name}.nhwc_output", node.input[2:]
    product_inputs = [nhwc_input, *operands, "", *bias]
    return [
        helper.make_node("Transpose", [input_name], [nhwc_input], perm=[0, 2, 3, 1]),
        helper.make_node("DynamicQuantizeMatMul", product_inputs, [nhwc_output], domain=OPERATOR_DOMAIN),
        helper.make_node("Transpose", [nhwc_output], [output_name], perm=[0, 3, 1, 2]),
    ]
