"""A broker with TLS, every kind of login and ACLs, where nobody but the test may create a topic."""

import base64
import json
import time

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from driftnest.worker.children import free_port
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.broker import Broker
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import settings_for

USER, PASSWORD = "driftnest", "correct-horse"
_MODULES = "org.apache.kafka.common.security"
_JAAS = {
    "plain": f'{_MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
    "scram-sha-256": f"{_MODULES}.scram.ScramLoginModule required;",
    "scram-sha-512": f"{_MODULES}.scram.ScramLoginModule required;",
    # Kafka's own validator, for tokens that are not signed.
    "oauthbearer": f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=b;",
}


class SecuredKafka:
    """The test itself comes in by the plain listener, as a super user."""

    def __init__(self, folder):
        self.folder, self.tokens = folder, WebServer(_grant_token)
        authority, stranger = trustme.CA(), trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        stranger.cert_pem.write_to_path(folder / "other-ca.pem")
        _write_identity(folder / "broker.pem", authority.issue_cert("127.0.0.1"))
        _write_identity(folder / "client.pem", authority.issue_cert("client", common_name=USER), PASSWORD)
        _write_identity(folder / "stranger.pem", stranger.issue_cert("client", common_name=USER), PASSWORD)
        (folder / "password").write_text(PASSWORD + "\n")
        properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "auto.create.topics.enable": "false",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.pem",
            "ssl.principal.mapping.rules": "RULE:.*CN=([^,]+).*/$1/,DEFAULT",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(_JAAS).upper(),
            **{f"listener.name.login.{name}.sasl.jaas.config": text for name, text in _JAAS.items()},
        }
        listeners = {"LOGIN": "SASL_SSL", "MUTUAL": "SSL", "ASTRAY": "PLAINTEXT"}
        self.broker = Broker(folder / "kafka", properties=properties, listeners=listeners)
        self.address, self.nowhere = self.broker.address, f"127.0.0.1:{free_port()}"
        advertised = self.broker.addresses | {"ASTRAY": self.nowhere}
        properties["advertised.listeners"] = ",".join(map("://".join, advertised.items()))

    def start(self):
        self.broker.start()
        self._admin = clients.admin(settings_for(self.address))
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            login = UserScramCredentialUpsertion(
                USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            self._admin.alter_user_scram_credentials([login])[USER].result()

    def stop(self):
        del self._admin
        self.broker.kill()

    def allow(self, kind, name, *operations):
        """A name that ends in * is a prefix."""
        pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
        rules = [
            AclBinding(
                ResourceType[kind],
                name.rstrip("*"),
                pattern,
                f"User:{USER}",
                "*",
                AclOperation[each],
                AclPermissionType.ALLOW,
            )
            for each in operations
        ]
        for future in self._admin.create_acls(rules).values():
            future.result()

    def flags(self, login, **changes):
        """The command line for one way to log in. A change to None leaves a setting out."""
        settings = {"brokers": self.broker.addresses["LOGIN"], "tls_ca": self.folder / "ca.pem"}
        secret, identity = self.folder / "password", self.folder / "client.pem"
        if login == "mutual TLS":
            settings |= {"brokers": self.broker.addresses["MUTUAL"], "tls_key_password_file": secret}
            settings |= {"tls_cert": identity, "tls_key": identity}
        elif login == "OAUTHBEARER":
            settings |= {"sasl_mechanism": login, "oauth_token_url": self.tokens.url, "oauth_scope": "kafka"}
            settings |= {
                "oauth_client_id": USER,
                "oauth_client_secret_file": secret,
                "oauth_extension": "pool=7",
            }
        else:
            settings |= {"sasl_mechanism": login, "sasl_username": USER, "sasl_password_file": secret}
        return [
            f"--{name.replace('_', '-')}={value}" for name, value in (settings | changes).items() if value
        ]


def token(life=600):
    parts = {"alg": "none"}, {"sub": USER, "iat": int(time.time()) - 1000, "exp": time.time() + life}
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


def _grant_token(request):
    login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    if (request.headers["Authorization"], request.body) != (
        f"Basic {login}",
        b"grant_type=client_credentials&scope=kafka",
    ):
        return 401, {"error": "invalid_client"}
    return 200, {"access_token": token(), "token_type": "Bearer", "expires_in": 600}


def _write_identity(path, certificate, password=None):
    """A key and its certificate in one file. Kafka reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    path.write_bytes(pem + certificate.cert_chain_pems[0].bytes())
