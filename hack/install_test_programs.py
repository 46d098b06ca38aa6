"""Installs the programs that the tests run."""

from .tools import azurite, ensure_debian_packages, kubernetes_program

if __name__ == "__main__":
    kubernetes_program("kubectl")
    ensure_debian_packages(
        {"chromium": "chromium", "lua5.1": "lua5.1", "prometheus": "prometheus", "openssl": "openssl"}
    )
    azurite()
