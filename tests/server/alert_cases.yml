rule_files:
  - ../../conf/alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'sketchd_sketch_target_error{instance="a",key="fine"}', values: 0.01+0x20 }
      - { series: 'sketchd_sketch_current_error{instance="a",key="fine"}', values: 0.01+0x20 }
      - { series: 'sketchd_sketch_target_error{instance="a",key="full"}', values: 0.01+0x20 }
      - { series: 'sketchd_sketch_current_error{instance="a",key="full"}', values: 0.05+0x20 }
      - { series: 'sketchd_sketch_target_error{instance="a",key="users"}', values: 0.01+0x20 }
      - { series: 'sketchd_sketch_current_error{instance="a",key="users"}', values: 1+0x20 }
      - { series: 'sketchd_guard_trusted{instance="a",key="users"}', values: 0+0x20 }
      - { series: 'sketchd_guard_trusted{instance="replica",key="users"}', values: 0+0x20 }
      - { series: 'sketchd_sketch_fill_ratio{instance="a",key="fixed"}', values: 1+0x20 }
      - { series: 'sketchd_sketch_can_grow{instance="a",key="fixed"}', values: 0+0x20 }
      - { series: 'sketchd_sketch_fill_ratio{instance="a",key="roomy"}', values: 0.5+0x20 }
      - { series: 'sketchd_sketch_can_grow{instance="a",key="roomy"}', values: 0+0x20 }
      - { series: 'sketchd_sketch_fill_ratio{instance="a",key="fine"}', values: 1+0x20 }
      - { series: 'sketchd_sketch_can_grow{instance="a",key="fine"}', values: 1+0x20 }
      - { series: 'sketchd_sketch_layers{instance="a",key="fine"}', values: 6+0x20 }
      - { series: 'sketchd_sketch_layers{instance="a",key="cuckoo"}', values: 184+0x20 }
      - { series: 'sketchd_guard_rebuild_idle_seconds{instance="a",key="left"}', values: 0+60x20 }
      - { series: 'sketchd_guard_rebuild_idle_seconds{instance="replica",key="left"}', values: 0+60x20 }
      - { series: 'sketchd_guard_rebuild_idle_seconds{instance="a",key="users"}', values: 2+0x20 }
      - { series: 'sketchd_guard_max_lag_seconds{instance="a",key="fine"}', values: 5+0x20 }
      - { series: 'sketchd_guard_lag_seconds{instance="a",key="fine"}', values: 0.3+0x20 }
      - { series: 'sketchd_guard_max_lag_seconds{instance="a",key="behind"}', values: 5+0x20 }
      - { series: 'sketchd_guard_lag_seconds{instance="a",key="behind"}', values: 0+60x20 }
      - { series: 'sketchd_guard_max_lag_seconds{instance="a",key="unfed"}', values: 5+0x20 }
      - { series: 'sketchd_guard_max_lag_seconds{instance="replica",key="fine"}', values: 5+0x20 }
      - { series: 'sketchd_guard_age_seconds{instance="a",key="fine"}', values: 600000+60x20 }
      - { series: 'sketchd_guard_age_seconds{instance="a",key="old"}', values: 700000+60x20 }
      - { series: 'sketchd_guard_age_seconds{instance="replica",key="old"}', values: 700000+60x20 }
      - { series: 'sketchd_primary_link_up{instance="replica"}', values: 1+0x20 }
      - { series: 'sketchd_log_ok{instance="a"}', values: 1+0x20 }
      - { series: 'sketchd_log_ok{instance="b"}', values: 0+0x20 }
      - { series: 'sketchd_windows_frozen{instance="a"}', values: 0+0x20 }
      - { series: 'sketchd_windows_frozen{instance="b"}', values: 2+0x20 }
    promql_expr_test:
      - expr: count by (alertname, instance, key) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="SketchdSketchPastItsError",instance="a",key="full"}', value: 1 }
          - { labels: '{alertname="SketchdFilterFull",instance="a",key="fixed"}', value: 1 }
          - { labels: '{alertname="SketchdFilterOutgrown",instance="a",key="cuckoo"}', value: 1 }
          - { labels: '{alertname="SketchdRebuildAbandoned",instance="a",key="left"}', value: 1 }
          - { labels: '{alertname="SketchdGuardUntrusted",instance="a",key="users"}', value: 1 }
          - { labels: '{alertname="SketchdGuardLagging",instance="a",key="behind"}', value: 1 }
          - { labels: '{alertname="SketchdGuardLagging",instance="a",key="unfed"}', value: 1 }
          - { labels: '{alertname="SketchdGuardOld",instance="a",key="old"}', value: 1 }
          - { labels: '{alertname="SketchdWindowFrozen",instance="b"}', value: 1 }
          - { labels: '{alertname="SketchdLogFailing",instance="b"}', value: 1 }

  - interval: 1m
    input_series:
      - { series: 'sketchd_cluster_info{job="main",instance="fine",shard="a"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="fine"}', values: 9000-100x40 }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="fine"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_is_primary{job="main",instance="fine"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_heirs{job="main",instance="fine"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_term{job="main",instance="fine"}', values: 2+0x40 }
      - { series: 'sketchd_connected_replicas{job="main",instance="fine"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_etcd_ok{job="main",instance="fine"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_slots_assigned{job="main",instance="fine"}', values: 16384+0x40 }
      - { series: 'sketchd_cluster_slots_moving{job="main",instance="fine"}', values: 100+0x40 }
      - { series: 'sketchd_cluster_info{job="main",instance="replica",shard="a"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="replica"}', values: 100+0x40 }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="replica"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_is_primary{job="main",instance="replica"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_heirs{job="main",instance="replica"}', values: 1+0x40 }
      - { series: 'sketchd_connected_replicas{job="main",instance="replica"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_info{job="main",instance="cut",shard="b"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="cut"}', values: 100+0x40 }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="cut"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_etcd_ok{job="main",instance="cut"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_info{job="main",instance="gone",shard="c"}', values: 1+0x10 stale }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="gone"}', values: 100+0x10 stale }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="gone"}', values: 1+0x10 stale }
      - { series: 'sketchd_cluster_info{job="main",instance="drained",shard="d"}', values: 1+0x10 stale }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="drained"}', values: 0+0x10 stale }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="drained"}', values: 1+0x10 stale }
      - { series: 'sketchd_cluster_info{job="main",instance="widowed",shard="e"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="widowed"}', values: 100+0x40 }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="widowed"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_is_primary{job="main",instance="widowed"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_heirs{job="main",instance="widowed"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_term{job="main",instance="widowed"}', values: 1+1x40 }
      - { series: 'sketchd_connected_replicas{job="main",instance="widowed"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_info{job="main",instance="alone",shard="f"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_shard_slots{job="main",instance="alone"}', values: 100+0x40 }
      - { series: 'sketchd_cluster_holds_term{job="main",instance="alone"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_is_primary{job="main",instance="alone"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_heirs{job="main",instance="alone"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_term{job="main",instance="alone"}', values: 1+0x40 }
      - { series: 'sketchd_connected_replicas{job="main",instance="alone"}', values: 0+0x40 }
      - { series: 'sketchd_cluster_slots_moving{job="main",instance="alone"}', values: 50+0x40 }
      - { series: 'sketchd_cluster_info{job="other",instance="new",shard="a"}', values: 1+0x40 }
      - { series: 'sketchd_cluster_slots_assigned{job="other",instance="new"}', values: 0+0x40 }
    promql_expr_test:
      - expr: count by (alertname, job, instance, shard) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="SketchdShardWithoutPrimary",job="main",shard="b"}', value: 1 }
          - { labels: '{alertname="SketchdShardWithoutPrimary",job="main",shard="c"}', value: 1 }
          - { labels: '{alertname="SketchdSlotsUnowned",job="other"}', value: 1 }
          - { labels: '{alertname="SketchdEtcdUnusable",job="main",instance="cut"}', value: 1 }
          - { labels: '{alertname="SketchdShardLostItsReplicas",job="main",instance="widowed"}', value: 1 }
          - { labels: '{alertname="SketchdShardFlapping",job="main",instance="widowed"}', value: 1 }
          - { labels: '{alertname="SketchdMoveStuck",job="main",instance="alone"}', value: 1 }
