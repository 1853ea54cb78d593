#!/bin/sh
# Asks with curl for the nodes that have a processor to spare, grouped, with their sums.
# Usage: client.sh ENDPOINT CA_FILE USER PASSWORD
curl --silent --show-error --fail-with-body --cacert "$2" -H 'Content-Type: text/xml' --data-binary @- "$1" <<END
<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/">
  <Header>
    <Security xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd">
      <UsernameToken><Username>$3</Username><Password>$4</Password></UsernameToken>
    </Security>
  </Header>
  <Body>
    <GetFactoryAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory">
      <AdvancedFilter xmlns="urn:besd:hpcp-af:1">
        <CompactResources>free</CompactResources>
        <NodeStatus/>
      </AdvancedFilter>
    </GetFactoryAttributesDocument>
  </Body>
</Envelope>
END
