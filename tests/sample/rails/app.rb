# A Rails app, as far as ActiveJob needs one. It reports in the tests' ledger.
require "active_support/all"
require "active_job"
require "global_id"
require "sidekiq"
require "sidekiq/api"

ActiveJob::Base.queue_adapter = :sidekiq
ActiveJob::Base.logger = Logger.new(nil)
GlobalID.app = "shop"
I18n.available_locales = %i[en de pt-BR]
Time.zone_default = Time.find_zone!("UTC")

def report(entry)
  File.write(ENV.fetch("TEST_LEDGER"), "#{JSON.generate(entry)}\n", mode: "a")
end

Order = Struct.new(:id) do
  include GlobalID::Identification

  def self.find(id) = new(id.to_i)
end

class DescribeInRubyJob < ActiveJob::Base
  def perform(*values, subject_id:, branch_ids: [])
    described = values.map { |value| value.respond_to?(:utc) ? value.utc.iso8601(6) : value.inspect }
    report([described, subject_id, branch_ids, I18n.locale, Time.zone.tzinfo.name])
  end
end

class FailInRubyJob < ActiveJob::Base
  def perform
    report("ran")
    raise "trouble"
  end
end

class DescribeInPythonJob < ActiveJob::Base
  queue_as :other
end
