#!/bin/sh
# Installs the Debian flavor's servers without starting or enabling a system service.
# A server that is already installed is left as it is. The arguments are more packages.
set -eu
export DEBIAN_FRONTEND=noninteractive

packages="$*" services=''
[ -x /usr/sbin/mariadbd ] && [ -x /usr/bin/mariadb-install-db ] || { packages="$packages mariadb-server" services=mariadb.service; }
[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ] || { packages="$packages rabbitmq-server" services="$services rabbitmq-server.service"; }
[ -x /usr/bin/epmd ] || services="$services epmd.socket epmd.service"

# Packages ask this script before they start a service, and 101 forbids it.
policy=/usr/sbin/policy-rc.d
restore_policy() {
	rm -f $policy
	[ ! -e $policy.before-belfry ] || mv $policy.before-belfry $policy
}
[ ! -e $policy ] || mv $policy $policy.before-belfry
trap restore_policy EXIT
trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' >$policy
chmod 755 $policy

apt-get update -qq
apt-get install -qq --no-install-recommends --no-remove $packages >/dev/null
if [ -d /run/systemd/system ] && [ -n "$services" ]; then
	systemctl disable --quiet --now $services
fi
