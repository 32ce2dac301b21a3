-- A state file of format 2, after state-commit.json, with leases on the node and the pod. Frozen.
PRAGMA application_id = 1299148658;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE objects (
        resource TEXT NOT NULL,
        key TEXT NOT NULL,
        manifest TEXT NOT NULL,
        spec_hash TEXT NOT NULL, lease_seconds REAL NOT NULL DEFAULT 0,
        PRIMARY KEY (resource, key)
    );
INSERT INTO "objects" VALUES('storageclasses.storage.k8s.io','local','{"kind":"StorageClass","metadata":{"name":"local"},"provisioner":"kubernetes.io/no-provisioner","volumeBindingMode":"WaitForFirstConsumer","apiVersion":"storage.k8s.io/v1"}','',0.0);
INSERT INTO "objects" VALUES('persistentvolumes','disk','{"kind":"PersistentVolume","metadata":{"name":"disk"},"spec":{"capacity":{"storage":"1Gi"},"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["a"]}]}]}},"storageClassName":"local"},"apiVersion":"v1"}','',0.0);
INSERT INTO "objects" VALUES('persistentvolumeclaims','default/data-web-0','{"metadata":{"name":"data-web-0","namespace":"default"},"spec":{"resources":{"requests":{"storage":"1Gi"}},"storageClassName":"local"},"apiVersion":"v1","kind":"PersistentVolumeClaim"}','',0.0);
INSERT INTO "objects" VALUES('nodes','a','{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"kubernetes.io/hostname":"a"}},"spec":{},"status":{"allocatable":{"cpu":"4","memory":"8Gi","pods":"110"},"capacity":{"cpu":"4","memory":"8Gi","pods":"110"}}}','',3600.0);
INSERT INTO "objects" VALUES('pods','default/web-0','{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web-0","namespace":"default","labels":{"app":"web","controller-revision-hash":"web-7b31bbcfea","statefulset.kubernetes.io/pod-name":"web-0","apps.kubernetes.io/pod-index":"0"},"annotations":{"moorage.io/volumes":"data-web-0=disk"}},"spec":{"containers":[{"name":"main","image":"example.com/app:1","resources":{"requests":{"cpu":"1"},"limits":{}}}],"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data-web-0"}}],"nodeName":"a"}}','cd20aba2773f598183441dd377755b02ae0af809d1da0fac891ce9b1f0e0153f',1800.0);
COMMIT;
