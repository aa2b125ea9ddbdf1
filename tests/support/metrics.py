from prometheus_client.parser import text_string_to_metric_families


def scrape(client):
    """Each value, by the metric's name without its prefix and by the values of its labels."""
    families = text_string_to_metric_families(client.get("/metrics/").content.decode())
    return {
        (sample.name.removeprefix("activejob_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
