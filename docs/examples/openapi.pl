#!/usr/bin/perl
# A client that OpenAPI::Client generates from the service's own document: it submits a job with an input, waits, and
# prints the output. Usage: BES_URL=https://HOST:PORT BES_TOKEN=... openapi.pl CA_FILE
use strict;
use warnings;
use Mojo::UserAgent;
use OpenAPI::Client;

my $agent = Mojo::UserAgent->new(ca => $ARGV[0], inactivity_timeout => 90);
$agent->on(start => sub { $_[1]->req->headers->authorization("Bearer $ENV{BES_TOKEN}") });
my $document = $agent->get("$ENV{BES_URL}/api/v1/openapi.json")->result->json;
my $besd = OpenAPI::Client->new($document, ua => $agent, base_url => $ENV{BES_URL});

sub call {
    my ($operation, @arguments) = @_;
    my $response = $besd->$operation(@arguments)->result;
    $response->is_success or die $response->body;
    return $response;
}

my $job = {command => ['sh', '-c', 'tr a-z A-Z <greeting'], in => ['greeting'], cpus => 1, time => '5m'};
my $id = call('submit', {}, json => $job)->json->{id};
call('putFile', {id => $id, name => 'greeting'}, body => "hello\n");
my $activity;
do { $activity = call('getActivity', {id => $id, wait => 60})->json } until $activity->{ended};
print "$activity->{state}: ", call('getStdout', {id => $id})->body;
