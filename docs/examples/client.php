<?php
// Runs a job with PHP's SOAP extension, and finds it with the Advanced Filter.
// Usage: php client.php ENDPOINT CA_FILE USER PASSWORD
[, $endpoint, $caFile, $user, $password] = $argv;

$client = new SoapClient("$endpoint?wsdl", [
    'stream_context' => stream_context_create(['ssl' => ['cafile' => $caFile]]),
    'cache_wsdl' => WSDL_CACHE_NONE,
]);
$wsse = 'http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd';
$token = sprintf(
    '<Security xmlns="%s"><UsernameToken><Username>%s</Username><Password>%s</Password></UsernameToken></Security>',
    $wsse, htmlspecialchars($user), htmlspecialchars($password));
$client->__setSoapHeaders(new SoapHeader($wsse, 'Security', new SoapVar($token, XSD_ANYXML)));

$program = '<HPCProfileApplication xmlns="http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa">'
    . '<Executable>/bin/true</Executable></HPCProfileApplication>';
$job = ['JobDescription' => ['JobIdentification' => ['JobName' => 'from-php'], 'Application' => ['any' => $program]]];
$created = $client->CreateActivity(['ActivityDocument' => ['JobDefinition' => $job]]);

// PHP hands a wildcard's content over without its namespaces, so the parameter is written again.
$id = strip_tags($created->ActivityIdentifier->ReferenceParameters->any);
$reference = ['Address' => ['_' => $endpoint], 'ReferenceParameters' => ['any' => "<ActivityId xmlns='urn:besd:ext:1'>$id</ActivityId>"]];
do {
    usleep(100000);
    $state = $client->GetActivityStatuses(['ActivityIdentifier' => $reference])->Response->ActivityStatus->state;
} while ($state === 'Pending' || $state === 'Running');
echo "$id $state\n";

$filter = '<AdvancedFilter xmlns="urn:besd:hpcp-af:1"><Owner/><JobName xmlns="urn:besd:ext:1">from-php</JobName></AdvancedFilter>';
$found = $client->GetFactoryAttributesDocument(['any' => $filter])->FactoryResourceAttributesDocument->ActivityReference;
echo 'matched ', is_array($found) ? count($found) : 1, "\n";
