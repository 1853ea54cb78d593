"""A service that is not besd. It speaks only SOAP, and has only the operations of OGSA-BES."""
from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from ..connection.session import SILENCE_SECONDS, Session
from ..connection.settings import Method
from ..errors import Error, InputError, ServiceError, Unreachable
from ..fields import Record

FACTORY = "http://schemas.ggf.org/bes/2006/08/bes-factory"
NAMESPACES = {
    "s": "http://schemas.xmlsoap.org/soap/envelope/",
    "wsa": "http://www.w3.org/2005/08/addressing",
    "wsse": "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
    "bes": FACTORY,
    "jsdl": "http://schemas.ggf.org/jsdl/2005/11/jsdl",
    "posix": "http://schemas.ggf.org/jsdl/2005/11/jsdl-posix",
}
OWN_EXTENSION = "urn:besd:ext:1"
ID_PREFIX = "ref:"
STANDARD_FIELDS = {"command", "name", "project", "env", "cpus", "mem", "time"}
SIZE_UNITS = "BKMGT"
TIME_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def is_plain(session: Session, error: Error) -> bool:
    """For a question in JSON that has failed: whether the service is of another kind than besd."""
    if not isinstance(error, ServiceError) or error.code:
        return False
    try:
        attributes = PlainService(session).attributes()
    except Error:
        return False
    return OWN_EXTENSION not in [one.text for one in attributes.iterfind("{*}BESExtension")]


class PlainService:
    def __init__(self, session: Session) -> None:
        self._session = session

    def _call(self, operation: str, content: str = "") -> ElementTree.Element:
        settings = self._session.settings
        action = f"{FACTORY}/BESFactoryPortType/{operation}"
        header = _tag("wsa:Action", action) + _tag("wsa:To", escape(settings.endpoint))
        if settings.method is Method.PASSWORD:
            login = _tag("wsse:Username", escape(settings.user)) + _tag("wsse:Password", escape(settings.password))
            header += _tag("wsse:Security", _tag("wsse:UsernameToken", login))
        spaces = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
        envelope = _tag(f"s:Envelope {spaces}", _tag("s:Header", header) + _tag("s:Body", _tag(f"bes:{operation}", content)))
        answer = self._session.post_soap(action, envelope.encode(), SILENCE_SECONDS)
        try:
            reply = ElementTree.fromstring(answer).find("{*}Body/*")
        except ElementTree.ParseError:
            reply = None
        if reply is None:
            raise Unreachable(f"{settings.endpoint} answered neither in JSON nor in SOAP; check the endpoint")
        _raise_any_fault(reply)
        return reply

    def attributes(self) -> ElementTree.Element:
        return _child(self._call("GetFactoryAttributesDocument"), "FactoryResourceAttributesDocument")

    def nodes(self) -> list[Record]:
        return [_node(resource) for resource in self.attributes().iterfind("{*}ContainedResource")]

    def job_ids(self) -> list[str]:
        return [_id_of(reference) for reference in self.attributes().iterfind("{*}ActivityReference")]

    def refusal(self, fields: Mapping[str, Any]) -> str:
        """Why the service cannot take the job, as far as the standard tells. Empty if it may."""
        only_repeats_project = fields.get("sbatch") == [f"--account={fields.get('project')}"]
        if own := sorted(fields.keys() - STANDARD_FIELDS - ({"sbatch"} if only_repeats_project else set())):
            return f"it is not besd, and the job needs {own[0]}"
        attributes = self.attributes()
        if (attributes.findtext("{*}IsAcceptingNewActivities") or "").strip() in ("false", "0"):
            return "it is not accepting new jobs"
        nodes = [_node(resource) for resource in attributes.iterfind("{*}ContainedResource")]
        nodes = nodes or [_node(whole) for whole in attributes.iterfind("{*}BasicResourceAttributesDocument")]
        wanted = {"processors": int(fields.get("cpus", 1)), "memoryBytes": _bytes(fields.get("mem", 0))}
        for figure, words in (("processors", "too few processors"), ("memoryBytes", "too little memory")):
            if nodes and sum(node.get(figure, wanted[figure]) for node in nodes) < wanted[figure]:
                return f"it has {words}"
        return ""

    def submit(self, fields: Mapping[str, Any]) -> str:
        """Is never tried again, since the service has no submit keys."""
        return _id_of(_child(self._call("CreateActivity", _tag("bes:ActivityDocument", _jsdl(fields))), "ActivityIdentifier"))

    def status(self, id: str) -> Record:
        response = _child(self._call("GetActivityStatuses", _reference(id)), "Response")
        _raise_any_fault(response.find("{*}Fault"))
        return Record(id=id, state=_child(response, "ActivityStatus").get("state"))

    def terminate(self, id: str) -> None:
        _raise_any_fault(self._call("TerminateActivities", _reference(id)).find("{*}Response/{*}Fault"))


def _tag(opening: str, content: object) -> str:
    return f"<{opening}>{content}</{opening.split()[0]}>"


def _child(parent: ElementTree.Element, name: str) -> ElementTree.Element:
    child = parent.find("{*}" + name)
    if child is None:
        raise ServiceError(f"the service's answer has no {name}")
    return child


def _raise_any_fault(element: ElementTree.Element | None) -> None:
    if element is not None and element.tag.endswith("Fault"):
        raise ServiceError(element.findtext("{*}faultstring") or "the service gave a fault", code="fault")


def _id_of(reference: ElementTree.Element) -> str:
    reference.tail = None
    return ID_PREFIX + base64.b64encode(ElementTree.tostring(reference)).decode()


def _reference(id: str) -> str:
    try:
        parts = ElementTree.fromstring(base64.b64decode(id.removeprefix(ID_PREFIX)))
    except (ValueError, ElementTree.ParseError):
        raise InputError(f'"{id}" is not a job\'s id; copy it again') from None
    return _tag("bes:ActivityIdentifier", "".join(ElementTree.tostring(part, encoding="unicode") for part in parts))


def _node(resource: ElementTree.Element) -> Record:
    node = Record(name=resource.findtext(".//{*}ResourceName", ""))
    for figure, element in (("processors", "CPUCount"), ("memoryBytes", "PhysicalMemory")):
        if text := resource.findtext(".//{*}" + element):
            node[figure] = int(float(text))
    return node


def _bytes(size: str | int) -> int:
    if isinstance(size, int):
        return size
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?([{SIZE_UNITS}])(?:I?B)?", size.upper())
    if not found:
        raise InputError(f'for a service that is not besd, give mem in bytes or as in "4G", and not "{size}"')
    return int(float(found[1]) * 1024 ** SIZE_UNITS.index(found[2]))


def _seconds(time: str | int) -> int:
    if isinstance(time, int):
        return time
    found = re.fullmatch(r"(\d+)([smhd])", time)
    if not found:
        raise InputError(f'for a service that is not besd, give time in seconds or as in "90m", and not "{time}"')
    return int(found[1]) * TIME_UNITS[found[2]]


def _jsdl(fields: Mapping[str, Any]) -> str:
    named = (("JobName", "name"), ("JobProject", "project"))
    identity = "".join(_tag(f"jsdl:{element}", escape(fields[field])) for element, field in named if field in fields)
    executable, *arguments = (escape(str(word)) for word in fields["command"])
    program = _tag("posix:Executable", executable) + "".join(_tag("posix:Argument", word) for word in arguments)
    for name, value in fields.get("env", {}).items():
        program += _tag(f"posix:Environment name={quoteattr(name)}", escape(value))
    if "time" in fields:
        program += _tag("posix:WallTimeLimit", _seconds(fields["time"]))
    needs = ""
    if "mem" in fields:
        needs += _tag("jsdl:IndividualPhysicalMemory", _tag("jsdl:LowerBoundedRange", _bytes(fields["mem"])))
    if "cpus" in fields:
        needs += _tag("jsdl:TotalCPUCount", _tag("jsdl:Exact", int(fields["cpus"])))
    description = _tag("jsdl:JobIdentification", identity) + _tag("jsdl:Application", _tag("posix:POSIXApplication", program))
    return _tag("jsdl:JobDefinition", _tag("jsdl:JobDescription", description + _tag("jsdl:Resources", needs)))
