"""Girder is a data store whose description is hard to find, and wrong about its metadata and its uploads."""

import json
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path
from urllib.parse import quote, urlencode

BINARY = os.path.abspath(os.environ["TOLLBRIDGE"])
USER = {"login": "anna", "password": "correct-horse", "email": "anna@example.test", "firstName": "A", "lastName": "B"}
SCAN = random.Random(1).randbytes(2_000_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Jobs(unittest.TestCase):
    def start(self, command, variables, **streams):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home), **variables}
        log = self.enterContext((self.home / "log").open("a"))
        streams = {"stdout": log, "stderr": log, **streams}
        process = subprocess.Popen(command, env=environment, text=True, start_new_session=True, **streams)
        self.enterContext(process)
        # Girder's workers would outlive it.
        self.addCleanup(os.killpg, process.pid, signal.SIGKILL)
        return process

    def log(self):
        return (self.home / "log").read_text()

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.files = self.home / "files"
        self.files.mkdir()
        (self.files / "scan.bin").write_bytes(SCAN)
        address = self.start_girder()
        flags = ["--login", "user_login_authentication", "--files", self.files, "--allow-raw"]
        user = {"TOLLBRIDGE_USERNAME": USER["login"], "TOLLBRIDGE_PASSWORD": USER["password"]}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = self.start([BINARY, "serve", address, *flags], user, **pipes)
        client = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)

    def start_girder(self):
        database, port = self.home / "mongodb.sock", free_port()
        options = ["--dbpath", self.home, "--bind_ip", database, "--nounixsocket", "--logpath", self.home / "mongo.log"]
        self.start([os.environ["MONGOD"], *options], {})
        uri = f"mongodb://{quote(str(database), safe='')}/girder"
        # It would otherwise look for Redis at the usual port.
        variables = {"GIRDER_NOTIFICATION_REDIS_URL": f"unix://{self.home}/no-redis", "GIRDER_EMAIL_TO_CONSOLE": "1"}
        girder = self.start(["girder", "serve", "-d", uri, "-p", str(port), "--with-temp-assetstore"], variables)
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            self.assertTrue(girder.poll() is None and time.monotonic() < deadline, self.log())
            time.sleep(0.1)
        address = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{address}/api/v1/user", urlencode(USER).encode(), timeout=60).close()
        return address

    def request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.server.stdin, flush=True)
        for line in self.server.stdout:
            if "id" in (reply := json.loads(line)):
                return reply["result"]
        self.fail(self.log())

    def do(self, tool, **arguments):
        result = self.request("tools/call", name="call_write_tool", arguments={"name": tool, "arguments": arguments})
        self.assertFalse(result.get("isError"), result)
        return json.loads(result["content"][0]["text"])

    def test_a_days_jobs(self):
        hits = self.request("tools/call", name="search_tools", arguments={"query": "create a folder"})
        self.assertIn("folder_createFolder_post_folder", hits["content"][0]["text"])

        me = self.do("user_getMe_me")["_id"]
        folder = self.do("folder_createFolder_post_folder", parentType="user", parentId=me, name="März & April")["_id"]
        item = self.do("item_createItem_post_item", folderId=folder, name="Scan")["_id"]
        self.do("item_updateItem_put_id", id=item, name="First scan")
        self.do("item_setMetadata_put_id_metadata", id=item, body={"pages": 3})
        [found] = self.do("item_find_item", folderId=folder)
        self.assertEqual((found["name"], found["meta"]), ("First scan", {"pages": 3}))

        raw = {"body": {"path": "scan.bin"}, "content_type": "application/octet-stream"}
        place = {"parentType": "item", "parentId": item, "name": "scan.bin", "size": len(SCAN)}
        file = self.do("file_initUpload_post_file", **place, _raw=raw)["_id"]
        self.do("file_download_id_download", id=file, _save="copy.bin")
        self.assertEqual((self.files / "copy.bin").read_bytes(), SCAN)

        # This ends the session, so the next call has to log in again.
        self.do("user_logout_delete_authentication")
        self.do("item_deleteItem_delete_id", id=item)
        self.assertEqual(self.do("item_find_item", folderId=folder), [])
        self.assertNotIn(USER["password"], self.log())


if __name__ == "__main__":
    unittest.main()
