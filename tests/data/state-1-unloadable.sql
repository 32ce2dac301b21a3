PRAGMA application_id = 1299148658;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE objects (
        resource TEXT NOT NULL,
        key TEXT NOT NULL,
        manifest TEXT NOT NULL,
        spec_hash TEXT NOT NULL,
        PRIMARY KEY (resource, key)
    );
INSERT INTO "objects" VALUES('nodes','a','{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"kubernetes.io/hostname":"a"}},"spec":{},"status":{"allocatable":{"cpu":"4","memory":"8Gi","pods":"110"},"capacity":{"cpu":"4","memory":"8Gi","pods":"110"}}}','');
INSERT INTO "objects" VALUES('pods','default/xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-0','{"apiVersion":"v1","kind":"Pod","metadata":{"name":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-0","namespace":"default","labels":{"app":"x","pod-template-hash":"0f8cc45c06"}},"spec":{"containers":[{"name":"main","image":"example.com/app:1","resources":{"requests":{"cpu":"1"},"limits":{}}}],"nodeName":"a"}}','cd20aba2773f598183441dd377755b02ae0af809d1da0fac891ce9b1f0e0153f');
INSERT INTO "objects" VALUES('pods','default/failed','{"apiVersion":"v1","kind":"Pod","metadata":{"name":"failed","namespace":"default","labels":{}},"spec":{"containers":[{"name":"main","image":"example.com/app:1","resources":{"requests":{"cpu":"2"},"limits":{}}}],"nodeName":"a"},"status":{"phase":"Failed"}}','9dac8db14cd8737c4f036151370a93abe6710514a881108ab7874b0e2e7970f7');
COMMIT;
