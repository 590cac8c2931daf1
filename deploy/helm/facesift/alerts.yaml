# Prometheus rules. The chart installs them, and any other Prometheus loads this file as it is.
groups:
  - name: facesift
    rules:
      - alert: FacesiftStalled
        # Longer than both tries of a video at the default deadline.
        expr: >-
          max by (job, instance) (facesift_backlog_videos) > 0
          unless sum by (job, instance) (rate(facesift_videos_total[10m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: Videos are waiting and none is being finished. See the log, Triton and S3.
      - alert: FacesiftManyVideosUnchecked
        expr: >-
          sum by (job, model) (increase(facesift_videos_total{status!~"scored|no_face"}[1h]))
          > clamp_min(0.2 * sum by (job, model) (increase(facesift_videos_total[1h])), 10)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the last hour's videos failed. `facesift results` has the causes.
      - alert: FacesiftKeepsRetrying
        expr: sum by (job, cause) (rate(facesift_retries_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Work has been retried for half an hour. The cause label says why.
      - alert: FacesiftWebhooksWaiting
        expr: max by (job, instance) (facesift_webhooks_waiting) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The receiver of --notify has not taken some rows for half an hour.
      - alert: FacesiftScoresShifted
        # The mean peak of the last hour against that of the week before, given 100 videos.
        expr: >-
          abs(
            sum by (job, model) (increase(facesift_peak_score_sum[1h]))
            / (sum by (job, model) (increase(facesift_peak_score_count[1h])) >= 100)
            - sum by (job, model) (increase(facesift_peak_score_sum[7d] offset 1h))
            / (sum by (job, model) (increase(facesift_peak_score_count[7d] offset 1h)) >= 100)
          ) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scores have shifted. Look for a campaign, a new source or a new encoder.
