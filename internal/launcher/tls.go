package launcher

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"time"
)

// enableTLS gives both servers a certificate for loopback, signed by a new authority.
func (s *Servers) enableTLS() error {
	f := s.folder
	dir := filepath.Join(f.dir, "tls")
	s.CAFile = filepath.Join(dir, "ca.pem")
	s.MySQL.extraArgs = []string{
		"--ssl-ca=" + s.CAFile,
		"--ssl-cert=" + filepath.Join(dir, "cert.pem"),
		"--ssl-key=" + filepath.Join(dir, "key.pem"),
	}
	address := hostPort(f.reservePort(rabbitMQName + ".tls"))
	s.RabbitMQ.TLSURL = fmt.Sprintf("amqps://belfry:%s@%s/belfry", f.RabbitMQPassword, address)
	// The paths are relative because rabbitmq.conf cannot quote every folder's name.
	s.RabbitMQ.config = append(s.RabbitMQ.config,
		"listeners.ssl.default = "+address,
		"ssl_options.cacertfile = ../tls/ca.pem",
		"ssl_options.certfile = ../tls/cert.pem",
		"ssl_options.keyfile = ../tls/key.pem",
		"ssl_options.verify = verify_none",
	)
	return writeCertificates(dir)
}

// writeCertificates does not keep the authority's key, so it signs nothing else.
func writeCertificates(dir string) error {
	ca := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Belfry local CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	caKey, err := issue(filepath.Join(dir, "ca.pem"), ca, ca, nil)
	if err != nil {
		return err
	}
	key, err := issue(filepath.Join(dir, "cert.pem"), &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return writePEM(filepath.Join(dir, "key.pem"), "PRIVATE KEY", der)
}

// issue writes a certificate for a new key, which signs it too if parentKey is nil.
func issue(path string, cert, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), cmp.Or(parentKey, key))
	if err != nil {
		return nil, err
	}
	return key, writePEM(path, "CERTIFICATE", der)
}

func writePEM(path, kind string, der []byte) error {
	return writePrivate(path, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}
