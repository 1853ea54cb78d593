#!/usr/bin/perl
# Submits a job with SOAP::Lite, asks its state and terminates it.
# Usage: perl client.pl ENDPOINT CA_FILE USER PASSWORD
use strict;
use warnings;
use SOAP::Lite;

my ($endpoint, $ca_file, $user, $password) = @ARGV;
my $client = SOAP::Lite->proxy($endpoint, ssl_opts => [SSL_ca_file => $ca_file])
    ->default_ns('http://schemas.ggf.org/bes/2006/08/bes-factory');

sub text { my ($name, $value) = @_; return SOAP::Data->name($name => $value)->type('string') }
sub group { my ($name, @children) = @_; return SOAP::Data->name($name => \SOAP::Data->value(@children)) }
sub within { my ($namespace, $element) = @_; return $element->attr({xmlns => $namespace}) }

my $login = group('UsernameToken', text(Username => $user), text(Password => $password));
my $security = within('http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd',
    SOAP::Header->name(Security => \$login));

sub call {
    my $reply = $client->call(@_, $security);
    die $reply->faultstring, "\n" if $reply->fault;
    return $reply;
}

my $program = within('http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa',
    group('HPCProfileApplication', text(Executable => 'sleep'), text(Argument => '60')));
my $job = within('http://schemas.ggf.org/jsdl/2005/11/jsdl',
    group('JobDefinition', group('JobDescription', group('Application', $program))));
my $id = call('CreateActivity', group('ActivityDocument', $job))->valueof('//ActivityId');

my $addressing = 'http://www.w3.org/2005/08/addressing';
my $reference = group('ActivityIdentifier',
    within($addressing, text(Address => $endpoint)),
    within($addressing, group('ReferenceParameters', within('urn:besd:ext:1', text(ActivityId => $id)))));
print "$id ", call('GetActivityStatuses', $reference)->dataof('//ActivityStatus')->attr->{state}, "\n";
print "$id terminated ", call('TerminateActivities', $reference)->valueof('//Terminated'), "\n";
