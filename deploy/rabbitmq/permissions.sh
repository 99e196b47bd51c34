#!/bin/sh
# Prints the least permissions that a RabbitMQ user needs, as definitions to import.
set -eu
export LC_ALL=C

usage() {
	cat >&2 <<-END
		$1

		Usage: permissions.sh node VHOST USER      | rabbitmqctl import_definitions
		       permissions.sh team VHOST USER TEAM | rabbitmqctl import_definitions

		The workers of TEAM may serve the queue TEAM and the queues that start with "TEAM.".
		The same goes for the names of their subscriptions, and the jobs whose events they get.
	END
	exit 2
}

case "${1:-} $#" in
'node 3' | 'team 4') role=$1 vhost=$2 user=$3 ;;
*) usage 'The arguments fit neither form.' ;;
esac
for name in "$vhost" "$user"; do
	case $name in '' | *[!A-Za-z0-9._@/-]*) usage "\"$name\" is not allowed: use letters, digits and . _ @ / -" ;; esac
done
who="\"vhost\": \"$vhost\", \"user\": \"$user\""

# topic EXCHANGE READ WRITE limits the routing keys to bind with and to publish with.
topic() { printf '{%s, "exchange": "%s", "read": "^(%s)$", "write": "^(%s)$"}' "$who" "$@"; }

# The patterns spell a dot [.], which needs no escaping in JSON.
if [ "$role" = node ]; then
	configure='(?!worker[.]|subscription[.]|dead[.]).+'
	# The exchange that marks the virtual host names the database, as belfry-UUID.
	write="$configure" also_write='|belfry-[0-9a-f-]{36}'
	read='(?!worker[.]|subscription[.]|queue[.]).+'
	topics=
else
	team=$4
	case $team in '' | [_-]* | *[!a-z0-9_-]*) usage "\"$team\" is not a team: use lower-case letters, digits, _ and -, as in a name before its first dot" ;; esac
	queue="$team([.][a-z0-9._-]*)?"
	own='@[a-z0-9]+'
	# Inboxes and crash marks are named belfry.worker.*, whatever the team.
	made="worker[.].+|(dead|subscription)[.]$queue"
	configure="$made|queue[.]$queue$own"
	write="$made|results|logs|retry" also_write=
	read="$made|queue[.]$queue($own)?|control|events"
	topics="$(topic belfry.retry '' "([01][.]){15}$queue($own)?"),
    $(topic belfry.control "worker[.][a-z0-9]+|queue[.]$queue" ''),
    $(topic belfry.events "run[.]([a-z]+|[*])[.]$team([.].*)?" '')"
fi

cat <<END
{
  "permissions": [{
    $who,
    "configure": "^belfry[.]($configure)\$",
    "write": "^(belfry[.]($write)$also_write)\$",
    "read": "^belfry[.]($read)\$"
  }],
  "topic_permissions": [
    $topics
  ]
}
END
