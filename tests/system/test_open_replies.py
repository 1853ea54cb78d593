"""A client that was generated from a release's WSDL goes on working with later versions."""
import requests
import zeep
from lxml import etree
from zeep.wsse.username import UsernameToken

from support.service import ServiceTest
from support.soap import ROOT, SCHEMAS, find

OUR_SPACES = ("urn:besd:ext:1", "urn:besd:hpcp-af:1", "http://schema.ogf.org/urf/2003/09/urf")
OF_OTHERS_TYPES = ("Fault", "ActivityIdentifier")
GPU = '[[nodes.resources]]\nkind = "gpu"\nmodel = "t4"\ncount = 1\n'


class LaterVersion(zeep.Plugin):
    """Adds an attribute to each of our elements that has a type of its own, and an element to its end."""

    def __init__(self, space):
        self.space, self.replies = space, []

    def ingress(self, envelope, headers, operation):
        for element in list(envelope.iter()):
            name = etree.QName(element)
            if name.namespace in OUR_SPACES and name.localname not in OF_OTHERS_TYPES and (len(element) or element.attrib):
                element.set("later", "1")
                if not element.text:
                    etree.SubElement(element, etree.QName(self.space or name.namespace, "Later"))
        self.replies.append(envelope)
        return envelope, headers


class GeneratedClients(ServiceTest):
    def setUp(self):
        self.serve("jobs.keep_days = 30\n" + GPU)
        self.service.bes("run", "--gpu", 1, "--", "sh", "-c", "echo hello >result")

    def assertWorks(self, wsdl, *plugins):
        settings, session = self.service.settings, requests.Session()
        self.addCleanup(session.close)
        session.verify, session.trust_env = settings["ca"], False
        login = UsernameToken(settings["user"], settings["password"])
        client = zeep.Client(wsdl, transport=zeep.Transport(session=session), wsse=login, plugins=plugins)
        factory, own = (
            client.create_service(binding, settings["endpoint"])
            for operation in ("CreateActivity", "WhoAmI")
            for binding, description in client.wsdl.bindings.items()
            if operation in description.all()
        )

        kind = client.get_element("{urn:besd:hpcp-af:1}AdvancedFilter")
        terms = kind(_value_1=[{"Requests": "true"}, {"NodeStatus": {"perProcessor": True}}, {"History": "1h"}])
        attributes = factory.GetFactoryAttributesDocument(_value_1=[zeep.xsd.AnyObject(kind, terms)])
        reference = attributes.FactoryResourceAttributesDocument.ActivityReference[0]
        self.assertEqual(reference.Metadata._value_1[0].state, "Finished")
        reference.Metadata = None
        self.assertEqual(factory.GetActivityStatuses([reference]).Response[0].ActivityStatus.state, "Finished")
        record = own.GetUsageRecords([reference]).Response[0].UsageRecord
        self.assertEqual((record.Status, record.ConsumableResource[0]._value_1), ("completed", 1))
        self.assertEqual(own.GetActivityUse([reference]).Response[0].Use.Figures.requestedGpus, 1)
        self.assertEqual(own.ReadActivityFile(reference, Name="result").Data, b"hello\n")
        self.assertEqual(own.GetUseReport().Row[0].jobs, 1)
        self.assertEqual(own.WhoAmI().Role, "administrator")
        self.assertEqual(own.CreateToken(Name="kept").Token.name, "kept")
        self.assertIn("no longer waits", own.HoldActivities([reference]).Response[0].Fault.faultstring)

    def test_a_client_of_version_1_1(self):
        self.assertWorks(str(ROOT / "tests/fixtures/wsdl/besd-1.1.wsdl"))

    def test_todays_client_passes_over_what_a_later_version_adds(self):
        wsdl = self.service.settings["endpoint"] + "?wsdl"
        self.assertWorks(wsdl, LaterVersion(space=None))
        later = LaterVersion(space="urn:besd:later")
        self.assertWorks(wsdl, later)
        # Only the answer to GetActivityStatuses is all the standard's.
        self.assertEqual(sum(not find(reply, ".//@later") for reply in later.replies), 1)
        for reply in later.replies:
            SCHEMAS[0].assertValid(reply)
