# Prometheus alert rules for sketchd's `metrics-port`. Name this file under `rule_files`.
groups:
  - name: sketchd
    rules:
      - alert: SketchdSketchPastItsError
        # A small filter at its capacity strays around its target by chance, hence the margin.
        expr: |
          sketchd_sketch_current_error > 1.1 * (sketchd_sketch_target_error > 0)
            unless sketchd_guard_trusted == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} on {{ $labels.instance }} is past the error it was made for"
          description: It holds more than its capacity. Rebuild it larger.

      - alert: SketchdFilterFull
        expr: sketchd_sketch_fill_ratio >= 0.9 and sketchd_sketch_can_grow == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} on {{ $labels.instance }} is full or nearly so, and cannot grow"
          description: A full filter refuses new items, or if it counts them, passes its error. Rebuild it larger.

      - alert: SketchdFilterOutgrown
        expr: sketchd_sketch_layers >= 16
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} on {{ $labels.instance }} has grown to {{ $value }} layers"
          description: A lookup of an absent item reads them all. Rebuild it at its real size.

      - alert: SketchdRebuildAbandoned
        # A replica has its primary's rebuilds, and hears only of the loads that changed them.
        expr: |
          sketchd_guard_rebuild_idle_seconds >= 900
            unless on (job, instance) sketchd_primary_link_up
        labels:
          severity: warning
        annotations:
          summary: "The rebuild of {{ $labels.key }} on {{ $labels.instance }} has stopped loading"
          description: Its filter holds memory and takes every add. Rebuild the guard again.

      - alert: SketchdGuardUntrusted
        # A replica's guards say maybe by design.
        expr: sketchd_guard_trusted == 0 unless on (job, instance) sketchd_primary_link_up
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The guard {{ $labels.key }} on {{ $labels.instance }} is not trusted"
          description: Every lookup reaches the database. SKETCH.INFO gives the reason. Rebuild it.

      - alert: SketchdGuardLagging
        # A guard with no confirmation at all has no lag, and one on a replica never has any.
        expr: |
          sketchd_guard_max_lag_seconds
            unless sketchd_guard_lag_seconds < 0.8 * sketchd_guard_max_lag_seconds
            unless on (job, instance) sketchd_primary_link_up
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The guard {{ $labels.key }} on {{ $labels.instance }} is behind its table"
          description: Past its MAXLAG every lookup reaches the database. Check `sketchd guard follow`.

      - alert: SketchdGuardOld
        expr: sketchd_guard_age_seconds > 8 * 86400 unless on (job, instance) sketchd_primary_link_up
        labels:
          severity: warning
        annotations:
          summary: "The guard {{ $labels.key }} on {{ $labels.instance }} was rebuilt over 8 days ago"
          description: It lets deleted rows through, and denies any that a writer forgot to add. Rebuild it.

      - alert: SketchdWindowFrozen
        expr: sketchd_windows_frozen > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has windows that are ahead of its clock"
          description: They forget nothing. Check the clock, then reset those that `sketchd info` flags.

      - alert: SketchdLogFailing
        expr: sketchd_log_ok == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write its log"
          description: Writes are refused until it can. Check the disk.

      - alert: SketchdSnapshotFailing
        expr: sketchd_snapshot_ok == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot take a snapshot"
          description: The log grows until one succeeds. Check the disk and free memory.

      - alert: SketchdMemoryNearlyFull
        expr: sketchd_memory_used_bytes / sketchd_memory_max_bytes > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used over 90% of maxmemory"
          description: At the limit no sketch can be made or grow, and a guard loses its trust.

  # These take each Prometheus job for one cluster.
  - name: sketchd-cluster
    rules:
      - alert: SketchdShardWithoutPrimary
        # A shard whose servers are all gone is known by what it owned within the last day.
        expr: |
          max by (job, shard) (
            last_over_time(sketchd_cluster_shard_slots[1d])
              * on (job, instance) group_right last_over_time(sketchd_cluster_info[1d])
          ) > 0
          unless on (job, shard) (
            sketchd_cluster_info and on (job, instance) sketchd_cluster_holds_term == 1
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The shard {{ $labels.shard }} of {{ $labels.job }} has no primary that takes writes"
          description: See `sketchd cluster status`. Bring back etcd or a server, or else force a failover.

      - alert: SketchdSlotsUnowned
        expr: max by (job) (sketchd_cluster_slots_assigned) < 16384
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Some slots of {{ $labels.job }} have no shard"
          description: Their keys are refused. Run `sketchd cluster rebalance`.

      - alert: SketchdEtcdUnusable
        expr: sketchd_cluster_etcd_ok == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use etcd"
          description: Without it a shard with replicas takes no writes and cannot fail over.

      - alert: SketchdShardLostItsReplicas
        expr: |
          sketchd_connected_replicas == 0
            and on (job, instance) sketchd_cluster_is_primary == 1
            and on (job, instance) sketchd_cluster_shard_slots > 0
            and on (job, instance) (sketchd_cluster_heirs > 0 or sketchd_cluster_term > 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The primary {{ $labels.instance }} has had a replica, and has none now"
          description: No server can take over with its latest writes. Start one in its shard.

      - alert: SketchdShardFlapping
        expr: changes(sketchd_cluster_term[15m]) >= 4
        labels:
          severity: warning
        annotations:
          summary: "The shard of {{ $labels.instance }} keeps changing its primary"
          description: Check etcd's latency and the servers' pauses, or raise cluster-node-timeout.

      - alert: SketchdMoveStuck
        expr: |
          sketchd_cluster_slots_moving > 0 and sketchd_cluster_is_primary == 1
            and changes(sketchd_cluster_shard_slots[30m]) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has been moving slots for 30 minutes, and none has left"
          description: See `sketchd cluster status` and the logs of both primaries.
