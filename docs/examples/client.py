"""Submits a job with zeep, finds it with the Advanced Filter, asks its state and terminates it.

Usage: python3 client.py ENDPOINT CA_FILE USER PASSWORD
"""
import sys

import requests
import zeep
from zeep.wsse.username import UsernameToken

endpoint, ca_file, user, password = sys.argv[1:]
session = requests.Session()
session.verify, session.trust_env = ca_file, False
client = zeep.Client(endpoint + "?wsdl", transport=zeep.Transport(session=session), wsse=UsernameToken(user, password))


def extension(name: str, **content: object) -> zeep.xsd.AnyObject:
    element = client.get_element(name)
    return zeep.xsd.AnyObject(element, element(**content))


program = extension(
    "{http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa}HPCProfileApplication", Executable="sleep", Argument=["60"]
)
job = {"JobDescription": {"Application": {"_value_1": [program]}}}
client.service.CreateActivity(ActivityDocument={"JobDefinition": job})

mine = extension(
    "{urn:besd:hpcp-af:1}AdvancedFilter", _value_1=[{"Owner": user}, {"State": "Pending"}, {"State": "Running"}]
)
reference = client.service.GetFactoryAttributesDocument(_value_1=[mine]).FactoryResourceAttributesDocument.ActivityReference[
    -1
]
number = reference.ReferenceParameters._value_1[0].text
print(number, client.service.GetActivityStatuses([reference]).Response[0].ActivityStatus.state)
print(number, "terminated", client.service.TerminateActivities([reference]).Response[0].Terminated)
