"""Puts the stand-in for torch.cuda into every process of a run that imports torch."""

import importlib.util
import sys


class AfterTorch:
    def find_spec(self, name, *_):
        if name != "torch" or "kubectl_modelprofile" in sys.modules:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), __import__("cuda_on_the_cpu"))
        return spec


sys.meta_path.insert(len(sys.meta_path) - 1, AfterTorch())
