"""YuNet-n in OpenVINO, from a BGR photo to its boxes."""

import cv2
import numpy as np
import openvino

_STRIDES = (8, 16, 32)
_MOST_OVERLAP = 0.3


class YuNet:
    def __init__(self, path, zoom, precision="f32", size=None):
        """It runs on one thread. A fixed ``size`` of photo lets OpenVINO compile a faster network."""
        core, self._zoom = openvino.Core(), zoom
        network = core.read_model(path)
        if size:
            network.reshape([1, 3, *self._padded(size[::-1])])
        options = {
            "INFERENCE_NUM_THREADS": 1,
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "LATENCY",
        }
        self._request = core.compile_model(network, "CPU", options).create_infer_request()

    def _padded(self, shape):
        return [-(-round(side * self._zoom) // _STRIDES[-1]) * _STRIDES[-1] for side in shape[:2]]

    def detect(self, bgr, min_score):
        height, width = self._padded(bgr.shape)
        if self._zoom != 1:
            bgr = cv2.resize(bgr, None, fx=self._zoom, fy=self._zoom, interpolation=cv2.INTER_AREA)
        planes = np.zeros((1, 3, height, width), np.float32)
        planes[0, :, : bgr.shape[0], : bgr.shape[1]] = bgr.transpose(2, 0, 1)
        outputs = self._request.infer([planes], share_inputs=True, share_outputs=True).to_tuple()
        boxes, scores = [], []
        # The outputs are the class scores, the objectness scores and the boxes, each for every stride in turn.
        for stride, classes, objects, offsets in zip(
            _STRIDES, outputs[:3], outputs[3:6], outputs[6:9], strict=True
        ):
            squares = (classes * objects).ravel()
            cells = np.flatnonzero(squares > min_score**2)
            rows, columns = np.divmod(cells, width // stride)
            centres, sides = (
                np.column_stack([columns, rows]) + offsets[0, cells, :2],
                np.exp(offsets[0, cells, 2:]),
            )
            boxes.append(np.hstack([centres - sides / 2, sides]) * stride / self._zoom)
            scores.append(np.sqrt(squares[cells]))
        boxes, scores = np.concatenate(boxes), np.concatenate(scores)
        kept = np.array(cv2.dnn.NMSBoxes(boxes, scores, min_score, _MOST_OVERLAP), int)
        return boxes[kept], scores[kept]
