"""Run by QGIS's own Python. It takes pairs of a provider and a source, and describes each layer."""

import json
import sys

from qgis.core import QgsApplication, QgsVectorLayer


def describe(provider, source):
    layer = QgsVectorLayer(source, "layer", provider)
    drawn = [it for it in layer.getFeatures() if it.hasGeometry()]
    return [layer.isValid(), layer.crs().authid(), len(drawn)]


application = QgsApplication([], False)
application.initQgis()
print(json.dumps([describe(*pair) for pair in json.load(sys.stdin)]))
