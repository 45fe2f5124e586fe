"""Invented recordings, and small readers of the formats that hotwait exports."""

import base64
import gzip
import json
import re
import unittest
from xml.etree import ElementTree

import support

# What could steer a terminal, or turn the text around it about.
CONTROLS = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e]")
SVG = "{http://www.w3.org/2000/svg}"


class InventedCase(support.Case):
    def invent(self, seed=1, samples=2000, name="hotwait.data", extreme=False):
        """Writes a recording with tests/output/invent.c."""
        tool = support.BUILD / "tests" / "invent"
        if not tool.exists():
            raise unittest.SkipTest(f"{tool} is not built")
        self.run_command(tool, seed, samples, name, *["extreme"] * extreme)

    def export(self, form, *words):
        return self.hotwait("export", "--format", form, *words, text=False).stdout

    def total(self, *words, field="self"):
        return sum(row[field] for row in self.json("report", *words)["rows"])


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def varints(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def protobuf_field(data, wanted):
    """Each value of one field of a message: a number, or bytes."""
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        if tag >> 3 == wanted:
            yield value


def page_block(page, name):
    return gzip.decompress(base64.b64decode(re.search(f'id="{name}"[^>]*>([^<]*)', page)[1]))


def page_tables(page):
    """Each column of each of the page's tables of numbers, as it is stored."""
    tables = {}
    for suffix in "", "-details":
        numbers = page_block(page, f"numbers{suffix}")
        for table in json.loads(page_block(page, f"description{suffix}"))["tables"]:
            columns = tables.setdefault(table["name"], {})
            for column in table["columns"]:
                stored, numbers = numbers[:column["bytes"]], numbers[column["bytes"]:]
                columns[column["name"]] = list(varints(stored)) or [0] * table["count"]
    return tables


def page_total(data, view):
    """The weight of the page's cells in a view."""
    tables = page_tables(data.decode())
    cells, states = tables["cells"], tables["contexts"]["state"]
    return sum(weight or length for weight, length, context
               in zip(cells["weight"], cells["length"], cells["context"])
               if view != ("cpu" if states[context] else "wait"))


def svg_frames(data):
    """The name, figures, width in per cent and colour of each frame."""
    frames = ElementTree.fromstring(data).find(f"{SVG}svg[@id='frames']")
    return [(*frame.find(f"{SVG}title").text.split("\n"), float(frame.get("width")[:-1]),
             frame.find(f"{SVG}rect").get("fill")) for frame in frames]


def pprof_total(data):
    return sum(list(varints(next(protobuf_field(sample, 2))))[-1]
               for sample in protobuf_field(gzip.decompress(data), 2))


def callgrind_total(data):
    """The sum of the cost lines that follow no call."""
    return sum(map(int, re.findall(r"^\d+ (\d+)$", re.sub(r"calls=.*\n.*", "", data.decode()),
                                   re.MULTILINE)))


def speedscope_total(data):
    return sum(sum(profile["weights"]) for profile in json.loads(data)["profiles"])


def firefox_total(data):
    return round(sum(sum(samples["weight"]) * (1 if samples["weightType"] == "samples" else 1e6)
                     for samples in (thread["samples"] for thread in json.loads(data)["threads"])))


TOTALS = {"pprof": pprof_total, "callgrind": callgrind_total, "speedscope": speedscope_total,
          "firefox": firefox_total}
