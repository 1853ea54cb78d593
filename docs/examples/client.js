// Submits a job with node-soap, sends the reference back for its state, and terminates it.
// Usage: npm install soap; node client.js ENDPOINT CA_FILE USER PASSWORD
const fs = require('fs');
const https = require('https');
const soap = require('soap');

async function main(endpoint, caFile, user, password) {
  const connection = {httpsAgent: new https.Agent({ca: fs.readFileSync(caFile)}), proxy: false};
  const client = await soap.createClientAsync(`${endpoint}?wsdl`, {wsdl_options: connection});
  client.setSecurity(new soap.WSSecurity(user, password));

  const program = '<HPCProfileApplication xmlns="http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa">' +
      '<Executable>sleep</Executable><Argument>60</Argument></HPCProfileApplication>';
  const job = '<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl">' +
      `<JobDescription><Application>${program}</Application></JobDescription></JobDefinition>`;
  const [created] = await client.CreateActivityAsync({ActivityDocument: {$xml: job}}, connection);

  const which = {ActivityIdentifier: [created.ActivityIdentifier]};
  const id = created.ActivityIdentifier.ReferenceParameters.ActivityId;
  const [statuses] = await client.GetActivityStatusesAsync(which, connection);
  console.log(id, statuses.Response[0].ActivityStatus.attributes.state);
  const [ended] = await client.TerminateActivitiesAsync(which, connection);
  console.log(id, 'terminated', ended.Response[0].Terminated);
}

main(...process.argv.slice(2));
