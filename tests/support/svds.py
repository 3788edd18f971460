"""SVD files: vendors' own, and small ones written on the spot."""

import functools
import zipfile
from importlib import resources

from firmhand.formats.svd import read_svd
from tests.support.corpus import corpus


def corpus_svds():
    return sorted(corpus("svd").iterdir())


def bundle():
    return zipfile.ZipFile(resources.files("pyocd") / "debug/svd/svd_data.zip")


@functools.cache
def bundled(name):
    with bundle() as archive:
        return read_svd(archive.read(name), name)


def element(tag, *children, derived_from=None, **values):
    attribute = f' derivedFrom="{derived_from}"' if derived_from else ""
    own = "".join(f"<{name}>{value}</{name}>" for name, value in values.items())
    return f"<{tag}{attribute}>{own}{''.join(children)}</{tag}>"


def field(name, *values, **facts):
    return element("field", *values, name=name, **facts)


def named_values(usage="read-write", **names):
    each = (element("enumeratedValue", name=name, value=value) for name, value in names.items())
    return element("enumeratedValues", *each, usage=usage)


def register(name, offset, *fields, **facts):
    listed = [element("fields", *fields)] if fields else []
    return element("register", *listed, name=name, addressOffset=offset, **facts)


def peripheral(name, base, *registers, **facts):
    listed = [element("registers", *registers)] if registers else []
    return element("peripheral", *listed, name=name, baseAddress=hex(base), **facts)


def svd(*peripherals, **facts):
    facts = {"name": "CHIP", "size": 32, "resetValue": 0, **facts}
    return element("device", element("peripherals", *peripherals), **facts).encode()
